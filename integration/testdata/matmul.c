// Multiplies a matrix of so many rows with oneDNN, and returns its status.
#include <dnnl.h>

#define TRY(call) \
	do { \
		dnnl_status_t status = call; \
		if (status != dnnl_success) \
			return status; \
	} while (0)

int matmul(int rows) {
	enum { SOURCE, WEIGHTS, RESULT, MATRICES, WIDTH = 32 };
	dnnl_engine_t engine;
	dnnl_stream_t stream;
	dnnl_memory_desc_t shapes[MATRICES];
	dnnl_exec_arg_t arguments[MATRICES] = {{DNNL_ARG_SRC}, {DNNL_ARG_WEIGHTS}, {DNNL_ARG_DST}};
	dnnl_primitive_desc_t description;
	dnnl_primitive_t primitive;
	TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));
	TRY(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
	for (int i = 0; i < MATRICES; i++) {
		TRY(dnnl_memory_desc_create_with_tag(&shapes[i], 2, (dnnl_dims_t){i == WEIGHTS ? WIDTH : rows, WIDTH}, dnnl_f32, dnnl_ab));
		TRY(dnnl_memory_create(&arguments[i].memory, shapes[i], engine, DNNL_MEMORY_ALLOCATE));
	}
	TRY(dnnl_matmul_primitive_desc_create(&description, engine, shapes[SOURCE], shapes[WEIGHTS], NULL, shapes[RESULT], NULL));
	TRY(dnnl_primitive_create(&primitive, description));
	TRY(dnnl_primitive_execute(primitive, stream, MATRICES, arguments));
	return dnnl_stream_wait(stream); // the program is too short for its leaks to matter
}

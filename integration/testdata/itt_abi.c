// Holds internal/native/abi/itt.h against Intel's header and archive. The global record is not
// in the header, so this reads the one in the archive, before and after it loads
// a collector. Its argument is the size of that symbol.
#include "check.h"

#include <dlfcn.h>
#define INTEL_ITTNOTIFY_API_PRIVATE // for the overlapped _ex calls
#include <ittnotify.h>

#include "internal/native/abi/itt.h"

SAME_SIZE(rb_itt_id, __itt_id);
SAME_FIELD(rb_itt_id, d1, __itt_id, d1);
SAME_FIELD(rb_itt_id, d2, __itt_id, d2);
SAME_FIELD(rb_itt_id, d3, __itt_id, d3);
SAME_FIELD(rb_itt_domain, flags, __itt_domain, flags);
SAME_FIELD(rb_itt_domain, name, __itt_domain, nameA);
SAME_SIZE(rb_itt_clock_info, __itt_clock_info);
SAME_FIELD(rb_itt_clock_info, frequency, __itt_clock_info, clock_freq);
SAME_FIELD(rb_itt_clock_info, base, __itt_clock_info, clock_base);
SAME(RB_ITT_STATE_READY, __itt_collection_init_successful);
SAME(RB_ITT_UINT64, __itt_metadata_u64);
SAME(RB_ITT_INT64, __itt_metadata_s64);
SAME(RB_ITT_UINT32, __itt_metadata_u32);
SAME(RB_ITT_INT32, __itt_metadata_s32);
SAME(RB_ITT_UINT16, __itt_metadata_u16);
SAME(RB_ITT_INT16, __itt_metadata_s16);
SAME(RB_ITT_FLOAT, __itt_metadata_float);
SAME(RB_ITT_DOUBLE, __itt_metadata_double);
SAME(RB_ITT_SCOPE_TASK, __itt_scope_task);
SAME(RB_ITT_COLLECT_HOST, __itt_collection_scope_host);
SAME(RB_ITT_NO_TIME, __itt_timestamp_none);
SAME_FIELD(rb_itt_string, text, __itt_string_handle, strA);

extern struct rb_itt_global __itt__ittapi_global;
#define theirs __itt__ittapi_global

static void check_function(const char *name, void *pointer, int group) {
	struct rb_itt_function *f = theirs.functions;
	while (f->name && strcmp(f->name, name) != 0)
		f++;
	printf("%s\n", name);
	CHECK(f->name && f->pointer == pointer && f->group == group && f->init_stub);
}

int main(int argc, char **argv) {
	static const unsigned char magic[] = RB_ITT_MAGIC;
	CHECK(argc == 2 && strtoul(argv[1], NULL, 10) == sizeof theirs);
	CHECK(memcmp(theirs.magic, magic, sizeof magic) == 0);
	CHECK(theirs.major == RB_ITT_MAJOR && theirs.minor == RB_ITT_MINOR && theirs.build == RB_ITT_BUILD);
#define CHECK_FUNCTION(result, name, parameters, group) check_function("__itt_" #name, &__itt_##name##_ptr__3_0, group);
	RB_ITT_FUNCTIONS(CHECK_FUNCTION)
	RB_ITT_MORE_FUNCTIONS(CHECK_FUNCTION)

	CHECK(!theirs.api_ready && !theirs.mutex_ready && !theirs.library && !theirs.domains && !theirs.strings && !theirs.counters);
	// Until a collector is loaded, the client keeps these in its own lists.
	CHECK(__itt_domain_create("d") == theirs.domains);
	CHECK(__itt_string_handle_create("s") == theirs.strings);
	CHECK(__itt_counter_create_ptr("c", "d") == theirs.counters);
	__itt_resume();
	CHECK(theirs.api_ready && theirs.mutex_ready);
	CHECK(!theirs.library_path);
	CHECK(theirs.state == RB_ITT_STATE_READY);
	CHECK(theirs.library == dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_LAZY | RTLD_NOLOAD));
	CHECK(pthread_mutex_trylock(&theirs.mutex) == 0 && pthread_mutex_trylock(&theirs.mutex) == 0);
	_Exit(0);
}

// Makes the calls that NCCL and OpenVINO make, and some that "rangebridge run" only counts.
#include <ittnotify.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>

#define TEXT __itt_string_handle_create
#define MESSAGE NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE

static nvtxDomainHandle_t nvtx;
static __itt_domain *itt;
static const __itt_id request = {1}, layer = {2}, frame = {3};

// The payload is a byte and then the field, which has no offset of its own.
static uint64_t schema_of(const char *name, uint64_t id, nvtxPayloadSchemaEntry_t field) {
	nvtxPayloadSchemaEntry_t fields[] = {{.type = NVTX_PAYLOAD_ENTRY_TYPE_UINT8, .name = "byte"}, field};
	nvtxPayloadSchemaAttr_t schema = {
		.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
			NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | (id ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0),
		.name = name, .entries = fields, .numEntries = 2, .schemaId = id,
	};
	return nvtxPayloadSchemaRegister(nvtx, &schema);
}

#define PAYLOAD(value, name, id, ...) (&(nvtxPayloadData_t){schema_of(name, id, (nvtxPayloadSchemaEntry_t){__VA_ARGS__}), sizeof value, &value})

static void payload_calls(void) {
	struct {
		char byte;
		const void *pointer;
	} pointed = {1, "by pointer"}, registered = {1, nvtxDomainRegisterStringA(nvtx, "registered")};
	char embedded[9] = "\1embedded"; // with no NUL
	nvtxRangePushPayload(nvtx, PAYLOAD(pointed, "a", 0, MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING), 1);
	nvtxRangeId_t id = nvtxRangeStartPayload(nvtx, PAYLOAD(embedded, "b", 1 << 24, MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .arrayOrUnionDetail = 8), 1);
	nvtxMarkPayload(nvtx, PAYLOAD(registered, "c", 0, MESSAGE, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE), 1);
	nvtxMarkPayload(nvtx, PAYLOAD(pointed, "plain schema", 0, 0, NVTX_PAYLOAD_ENTRY_TYPE_ADDRESS), 1);
	nvtxMarkPayload(nvtx, NULL, 0);
	nvtxRangeEndPayload(nvtx, id, NULL, 0);
	nvtxRangePopPayload(nvtx, NULL, 0);
}

static void *end_request(void *unused) {
	__itt_region_end(itt, request);
	return NULL;
}

static void regions(void) {
	__itt_region_begin(itt, request, __itt_null, TEXT("infer"));
	__itt_region_begin(itt, layer, __itt_null, TEXT("layer"));
	__itt_task_begin(itt, __itt_null, layer, TEXT("task"));
	__itt_metadata_str_add(itt, request, TEXT("model"), "resnet", 0);
	__itt_metadata_str_add(itt, frame, TEXT("loop"), "nobody's", 0);
	__itt_task_end(itt);
	__itt_region_end(itt, layer);
	pthread_t other;
	pthread_create(&other, NULL, end_request, NULL);
	pthread_join(other, NULL);
	nvtxMarkA("after");
}

int main(void) {
	nvtx = nvtxDomainCreateA("nvtx");
	itt = __itt_domain_create("itt");
	payload_calls();
	regions();
	nvtxCounterSampleInt64(nvtx, 1, 1);
	nvtxNameCategoryA(1, "category");
	__itt_counter_inc_v3(itt, TEXT("counter"));
	__itt_frame_begin_v3(itt, NULL);
	__itt_frame_end_v3(itt, NULL);
	__itt_event_start(0);
	__itt_sync_acquired(&itt);
}

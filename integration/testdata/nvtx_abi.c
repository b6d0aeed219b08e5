// Holds internal/native/abi/nvtx.h against NVIDIA's headers.
#include "check.h"

#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtPayload.h>

#include "internal/native/abi/nvtx.h"

SAME(RB_NVTX_VERSION, NVTX_VERSION);
SAME(RB_NVTX_EXPORT_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(RB_NVTX_EXPORT_VERSION, NVTX_ETID_VERSIONINFO);
SAME(RB_NVTX_CORE, NVTX_CB_MODULE_CORE);
SAME(RB_NVTX_CORE_SLOTS, NVTX_CBID_CORE_SIZE);
SAME(RB_NVTX_CUDA, NVTX_CB_MODULE_CUDA);
SAME(RB_NVTX_CUDA_SLOTS, NVTX_CBID_CUDA_SIZE);
SAME(RB_NVTX_OPENCL, NVTX_CB_MODULE_OPENCL);
SAME(RB_NVTX_OPENCL_SLOTS, NVTX_CBID_OPENCL_SIZE);
SAME(RB_NVTX_CUDART, NVTX_CB_MODULE_CUDART);
SAME(RB_NVTX_CUDART_SLOTS, NVTX_CBID_CUDART_SIZE);
SAME(RB_NVTX_CORE2, NVTX_CB_MODULE_CORE2);
SAME(RB_NVTX_CORE2_SLOTS, NVTX_CBID_CORE2_SIZE);
SAME(RB_NVTX_SYNC, NVTX_CB_MODULE_SYNC);
SAME(RB_NVTX_SYNC_SLOTS, NVTX_CBID_SYNC_SIZE);
SAME(RB_NVTX_NAME_THREAD, NVTX_CBID_CORE_NameOsThreadA);
SAME(RB_NVTX_MARK_EVENT, NVTX_CBID_CORE_MarkEx);
SAME(RB_NVTX_MARK_TEXT, NVTX_CBID_CORE_MarkA);
SAME(RB_NVTX_MARK_WIDE, NVTX_CBID_CORE_MarkW);
SAME(RB_NVTX_START_EVENT, NVTX_CBID_CORE_RangeStartEx);
SAME(RB_NVTX_START_TEXT, NVTX_CBID_CORE_RangeStartA);
SAME(RB_NVTX_START_WIDE, NVTX_CBID_CORE_RangeStartW);
SAME(RB_NVTX_PUSH_EVENT, NVTX_CBID_CORE_RangePushEx);
SAME(RB_NVTX_PUSH_TEXT, NVTX_CBID_CORE_RangePushA);
SAME(RB_NVTX_PUSH_WIDE, NVTX_CBID_CORE_RangePushW);
SAME(RB_NVTX_END_DEFAULT, NVTX_CBID_CORE_RangeEnd);
SAME(RB_NVTX_POP_DEFAULT, NVTX_CBID_CORE_RangePop);
SAME(RB_NVTX_NAME_THREAD_WIDE, NVTX_CBID_CORE_NameOsThreadW);
SAME(RB_NVTX_REGISTER_WIDE, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME(RB_NVTX_CREATE_DOMAIN_WIDE, NVTX_CBID_CORE2_DomainCreateW);
SAME(RB_NVTX_MARK, NVTX_CBID_CORE2_DomainMarkEx);
SAME(RB_NVTX_START, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME(RB_NVTX_END, NVTX_CBID_CORE2_DomainRangeEnd);
SAME(RB_NVTX_PUSH, NVTX_CBID_CORE2_DomainRangePushEx);
SAME(RB_NVTX_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME(RB_NVTX_REGISTER_STRING, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME(RB_NVTX_CREATE_DOMAIN, NVTX_CBID_CORE2_DomainCreateA);
SAME(RB_NVTX_COLOR_ARGB, NVTX_COLOR_ARGB);
SAME(RB_NVTX_MESSAGE_TEXT, NVTX_MESSAGE_TYPE_ASCII);
SAME(RB_NVTX_MESSAGE_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
SAME(RB_NVTX_PAYLOAD_U64, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64);
SAME(RB_NVTX_PAYLOAD_I64, NVTX_PAYLOAD_TYPE_INT64);
SAME(RB_NVTX_PAYLOAD_DOUBLE, NVTX_PAYLOAD_TYPE_DOUBLE);
SAME(RB_NVTX_PAYLOAD_U32, NVTX_PAYLOAD_TYPE_UNSIGNED_INT32);
SAME(RB_NVTX_PAYLOAD_I32, NVTX_PAYLOAD_TYPE_INT32);
SAME(RB_NVTX_PAYLOAD_FLOAT, NVTX_PAYLOAD_TYPE_FLOAT);
SAME(RB_NVTX_MESSAGE_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
SAME(RB_NVTX_NO_DEPTH, NVTX_NO_PUSH_POP_TRACKING);
SAME(RB_NVTX_PAYLOAD_EXTENDED, NVTX_PAYLOAD_TYPE_EXT);
SAME(RB_NVTX_EXTENSION_SLOTS, NVTX_EXT_PAYLOAD_SLOT_COUNT);
SAME(RB_NVTX_EXTENSION_SLOTS, NVTX_EXT_COUNTERS_SLOT_COUNT);
SAME(RB_NVTX_SLOT_STATES, NVTX_EXTENSION_INIT_FN_FAILED + 1);
SAME(RB_NVTX_PAYLOADS, NVTX_EXT_PAYLOAD_MODULEID);
SAME(RB_NVTX_PAYLOADS_COMPAT, NVTX_EXT_PAYLOAD_COMPATID);
SAME(RB_NVTX_REGISTER_SCHEMA, NVTX3EXT_CBID_nvtxPayloadSchemaRegister);
SAME(RB_NVTX_COUNTERS, NVTX_EXT_COUNTERS_MODULEID);
SAME(RB_NVTX_COUNTERS_COMPAT, NVTX_EXT_COUNTERS_COMPATID);
SAME(RB_NVTX_REGISTER_COUNTER, NVTX3EXT_CBID_nvtxCounterRegister);
SAME(RB_NVTX_SAMPLE_INT64, NVTX3EXT_CBID_nvtxCounterSampleInt64);
SAME(RB_NVTX_TYPE_COUNT, NVTX_PAYLOAD_ENTRY_TYPE_INFO_ARRAY_SIZE);
SAME(RB_NVTX_TYPE_UINT8, NVTX_PAYLOAD_ENTRY_TYPE_UINT8);
SAME(RB_NVTX_TYPE_INT64, NVTX_PAYLOAD_ENTRY_TYPE_INT64);
SAME(RB_NVTX_TYPE_STRING, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING);
SAME(RB_NVTX_SCHEMA_STATIC, NVTX_PAYLOAD_SCHEMA_TYPE_STATIC);
SAME(RB_NVTX_HAS_NAME, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME);
SAME(RB_NVTX_HAS_TYPE, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE);
SAME(RB_NVTX_HAS_FIELDS, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES);
SAME(RB_NVTX_HAS_FIELD_COUNT, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES);
SAME(RB_NVTX_HAS_ID, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID);
SAME(RB_NVTX_DESTROY_DOMAIN, NVTX_CBID_CORE2_DomainDestroy);
SAME(RB_NVTX_MEMORY, NVTX_EXT_MODULEID_MEM);
SAME(RB_NVTX_SUBMIT_SAMPLES, NVTX3EXT_CBID_nvtxCounterBatchSubmit);
SAME(RB_NVTX_MARK_PAYLOAD, NVTX3EXT_CBID_nvtxMarkPayload);
SAME(RB_NVTX_PUSH_PAYLOAD, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME(RB_NVTX_POP_PAYLOAD, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME(RB_NVTX_START_PAYLOAD, NVTX3EXT_CBID_nvtxRangeStartPayload);
SAME(RB_NVTX_END_PAYLOAD, NVTX3EXT_CBID_nvtxRangeEndPayload);
SAME(RB_NVTX_SUBMIT_EVENT, NVTX3EXT_CBID_nvtxEventSubmit);
SAME(RB_NVTX_SUBMIT_EVENTS, NVTX3EXT_CBID_nvtxEventBatchSubmit);
SAME(RB_NVTX_TYPE_CATEGORY, NVTX_PAYLOAD_ENTRY_TYPE_CATEGORY);
SAME(RB_NVTX_TYPE_COLOR, NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB);
SAME(RB_NVTX_TYPE_UTF8, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8);
SAME(RB_NVTX_TYPE_REGISTERED, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE);
SAME(RB_NVTX_FIELD_POINTER, NVTX_PAYLOAD_ENTRY_FLAG_POINTER);
SAME(RB_NVTX_FIELD_INDIRECT, NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE);
SAME(RB_NVTX_FIELD_ARRAY, NVTX_PAYLOAD_ENTRY_FLAG_IS_ARRAY | NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_PAYLOAD_INDEX);
SAME(RB_NVTX_FIELD_VARIES, NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED);
SAME(RB_NVTX_FIELD_ROLE, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP);
SAME(RB_NVTX_FIELD_MESSAGE, NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE);
SAME(RB_NVTX_HAS_PACK, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT);
SAME(RB_NVTX_FIRST_TOOL_SCHEMA, NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START);
SAME(RB_NVTX_HAS_SIZE, NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE);

SAME_SIZE(rb_nvtx_callbacks, NvtxExportTableCallbacks);
SAME_FIELD(rb_nvtx_callbacks, size, NvtxExportTableCallbacks, struct_size);
SAME_FIELD(rb_nvtx_callbacks, get_table, NvtxExportTableCallbacks, GetModuleFunctionTable);

SAME_SIZE(rb_nvtx_version, NvtxExportTableVersionInfo);
SAME_FIELD(rb_nvtx_version, size, NvtxExportTableVersionInfo, struct_size);
SAME_FIELD(rb_nvtx_version, version, NvtxExportTableVersionInfo, version);
SAME_FIELD(rb_nvtx_version, reserved, NvtxExportTableVersionInfo, reserved0);
SAME_FIELD(rb_nvtx_version, set_tool_version, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);

SAME_SIZE(rb_nvtx_attributes, nvtxEventAttributes_t);
SAME_FIELD(rb_nvtx_attributes, version, nvtxEventAttributes_t, version);
SAME_FIELD(rb_nvtx_attributes, size, nvtxEventAttributes_t, size);
SAME_FIELD(rb_nvtx_attributes, category, nvtxEventAttributes_t, category);
SAME_FIELD(rb_nvtx_attributes, color_type, nvtxEventAttributes_t, colorType);
SAME_FIELD(rb_nvtx_attributes, color, nvtxEventAttributes_t, color);
SAME_FIELD(rb_nvtx_attributes, payload_type, nvtxEventAttributes_t, payloadType);
SAME_FIELD(rb_nvtx_attributes, payload_count, nvtxEventAttributes_t, reserved0);
SAME_FIELD(rb_nvtx_attributes, payload, nvtxEventAttributes_t, payload);
SAME_FIELD(rb_nvtx_attributes, message_type, nvtxEventAttributes_t, messageType);
SAME_FIELD(rb_nvtx_attributes, message, nvtxEventAttributes_t, message);

SAME_SIZE(rb_nvtx_segment, nvtxExtModuleSegment_t);
SAME_FIELD(rb_nvtx_segment, id, nvtxExtModuleSegment_t, segmentId);
SAME_FIELD(rb_nvtx_segment, slot_count, nvtxExtModuleSegment_t, slotCount);
SAME_FIELD(rb_nvtx_segment, slots, nvtxExtModuleSegment_t, functionSlots);

SAME_SIZE(rb_nvtx_module, nvtxExtModuleInfo_t);
SAME_FIELD(rb_nvtx_module, version, nvtxExtModuleInfo_t, nvtxVer);
SAME_FIELD(rb_nvtx_module, size, nvtxExtModuleInfo_t, structSize);
SAME_FIELD(rb_nvtx_module, id, nvtxExtModuleInfo_t, moduleId);
SAME_FIELD(rb_nvtx_module, compat, nvtxExtModuleInfo_t, compatId);
SAME_FIELD(rb_nvtx_module, segment_count, nvtxExtModuleInfo_t, segmentsCount);
SAME_FIELD(rb_nvtx_module, segments, nvtxExtModuleInfo_t, segments);
SAME_FIELD(rb_nvtx_module, get_export, nvtxExtModuleInfo_t, getExportFunction);
SAME_FIELD(rb_nvtx_module, info, nvtxExtModuleInfo_t, extInfo);

SAME_SIZE(rb_nvtx_type, nvtxPayloadEntryTypeInfo_t);
SAME_FIELD(rb_nvtx_type, size, nvtxPayloadEntryTypeInfo_t, size);
SAME_FIELD(rb_nvtx_type, align, nvtxPayloadEntryTypeInfo_t, align);

SAME_SIZE(rb_nvtx_payload, nvtxPayloadData_t);
SAME_FIELD(rb_nvtx_payload, schema, nvtxPayloadData_t, schemaId);
SAME_FIELD(rb_nvtx_payload, size, nvtxPayloadData_t, size);
SAME_FIELD(rb_nvtx_payload, data, nvtxPayloadData_t, payload);

SAME_SIZE(rb_nvtx_field, nvtxPayloadSchemaEntry_t);
SAME_FIELD(rb_nvtx_field, flags, nvtxPayloadSchemaEntry_t, flags);
SAME_FIELD(rb_nvtx_field, type, nvtxPayloadSchemaEntry_t, type);
SAME_FIELD(rb_nvtx_field, name, nvtxPayloadSchemaEntry_t, name);
SAME_FIELD(rb_nvtx_field, description, nvtxPayloadSchemaEntry_t, description);
SAME_FIELD(rb_nvtx_field, length, nvtxPayloadSchemaEntry_t, arrayOrUnionDetail);
SAME_FIELD(rb_nvtx_field, offset, nvtxPayloadSchemaEntry_t, offset);
SAME_FIELD(rb_nvtx_field, semantics, nvtxPayloadSchemaEntry_t, semantics);
SAME_FIELD(rb_nvtx_field, reserved, nvtxPayloadSchemaEntry_t, reserved);

SAME_SIZE(rb_nvtx_schema, nvtxPayloadSchemaAttr_t);
SAME_FIELD(rb_nvtx_schema, has, nvtxPayloadSchemaAttr_t, fieldMask);
SAME_FIELD(rb_nvtx_schema, name, nvtxPayloadSchemaAttr_t, name);
SAME_FIELD(rb_nvtx_schema, type, nvtxPayloadSchemaAttr_t, type);
SAME_FIELD(rb_nvtx_schema, flags, nvtxPayloadSchemaAttr_t, flags);
SAME_FIELD(rb_nvtx_schema, fields, nvtxPayloadSchemaAttr_t, entries);
SAME_FIELD(rb_nvtx_schema, field_count, nvtxPayloadSchemaAttr_t, numEntries);
SAME_FIELD(rb_nvtx_schema, size, nvtxPayloadSchemaAttr_t, payloadStaticSize);
SAME_FIELD(rb_nvtx_schema, pack, nvtxPayloadSchemaAttr_t, packAlign);
SAME_FIELD(rb_nvtx_schema, id, nvtxPayloadSchemaAttr_t, schemaId);
SAME_FIELD(rb_nvtx_schema, extension, nvtxPayloadSchemaAttr_t, extension);

SAME_SIZE(rb_nvtx_counter, nvtxCounterAttr_t);
SAME_FIELD(rb_nvtx_counter, size, nvtxCounterAttr_t, structSize);
SAME_FIELD(rb_nvtx_counter, schema, nvtxCounterAttr_t, schemaId);
SAME_FIELD(rb_nvtx_counter, name, nvtxCounterAttr_t, name);
SAME_FIELD(rb_nvtx_counter, description, nvtxCounterAttr_t, description);
SAME_FIELD(rb_nvtx_counter, scope, nvtxCounterAttr_t, scopeId);
SAME_FIELD(rb_nvtx_counter, semantics, nvtxCounterAttr_t, semantics);
SAME_FIELD(rb_nvtx_counter, id, nvtxCounterAttr_t, counterId);

// Our function types, spelled with their handles and records.
#define TAKES(function, result, ...) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(&function), result (*)(__VA_ARGS__)), #function)
typedef nvtxDomainHandle_t domain;
typedef const nvtxEventAttributes_t *attributes;
SAME(sizeof(domain), sizeof(void *));
SAME(sizeof(nvtxStringHandle_t), sizeof(void *));
TAKES(nvtxDomainMarkEx, void, domain, attributes);
TAKES(nvtxDomainRangeStartEx, uint64_t, domain, attributes);
TAKES(nvtxDomainRangeEnd, void, domain, uint64_t);
TAKES(nvtxDomainRangePushEx, int, domain, attributes);
TAKES(nvtxDomainRangePop, int, domain);
TAKES(nvtxDomainRegisterStringA, nvtxStringHandle_t, domain, const char *);
TAKES(nvtxDomainCreateA, domain, const char *);
TAKES(nvtxNameOsThreadA, void, uint32_t, const char *);
TAKES(nvtxPayloadSchemaRegister, uint64_t, domain, const nvtxPayloadSchemaAttr_t *);
TAKES(nvtxMarkPayload, void, domain, const nvtxPayloadData_t *, size_t);
TAKES(nvtxRangePushPayload, int, domain, const nvtxPayloadData_t *, size_t);
TAKES(nvtxRangePopPayload, int, domain, const nvtxPayloadData_t *, size_t);
TAKES(nvtxRangeStartPayload, uint64_t, domain, const nvtxPayloadData_t *, size_t);
TAKES(nvtxRangeEndPayload, void, domain, uint64_t, const nvtxPayloadData_t *, size_t);
TAKES(nvtxCounterRegister, uint64_t, domain, const nvtxCounterAttr_t *);
TAKES(nvtxCounterSampleInt64, void, domain, uint64_t, int64_t);

int main(void) {
	static const struct rb_nvtx_type types[] = RB_NVTX_TYPES;
	SAME(sizeof types, sizeof NVTX_EXT_PAYLOAD_VERSIONED_ID(nvtxExtPayloadTypeInfo));
	CHECK(memcmp(types, NVTX_EXT_PAYLOAD_VERSIONED_ID(nvtxExtPayloadTypeInfo), sizeof types) == 0);
}

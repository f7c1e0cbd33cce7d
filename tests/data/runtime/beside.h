// Included after tenon/runtime.h and tvm-ffi's c_api.h: their values must be interchangeable.
#define AGREE(name, condition) typedef char name##_agrees[(condition) ? 1 : -1]
#define SAME_CODE(ours, theirs) AGREE(ours, (int)TENON_TYPE_##ours == (int)kTVMFFI##theirs)
#define SAME_FIELD(ours, theirs)                                                                   \
  AGREE(ours, offsetof(TenonValue, as.ours) == offsetof(TVMFFIAny, theirs) &&                      \
                  sizeof(((TenonValue *)0)->as.ours) == sizeof(((TVMFFIAny *)0)->theirs))

AGREE(size, sizeof(TenonValue) == sizeof(TVMFFIAny));
AGREE(code, offsetof(TenonValue, code) == offsetof(TVMFFIAny, type_index));
AGREE(zero, offsetof(TenonValue, zero) == offsetof(TVMFFIAny, zero_padding));
AGREE(bytes, sizeof(TenonBytes) == sizeof(TVMFFIByteArray) &&
                 offsetof(TenonBytes, size) == offsetof(TVMFFIByteArray, size));

SAME_FIELD(integer, v_int64);
SAME_FIELD(real, v_float64);
SAME_FIELD(pointer, v_ptr);
SAME_FIELD(string, v_c_str);
SAME_FIELD(dtype, v_dtype);
SAME_FIELD(device, v_device);

SAME_CODE(NONE, None);
SAME_CODE(INT, Int);
SAME_CODE(BOOL, Bool);
SAME_CODE(FLOAT, Float);
SAME_CODE(POINTER, OpaquePtr);
SAME_CODE(DTYPE, DataType);
SAME_CODE(DEVICE, Device);
SAME_CODE(DLTENSOR, DLTensorPtr);
SAME_CODE(STRING, RawStr);
SAME_CODE(BYTES, ByteArrayPtr);

// Our objects' codes mean nothing to tvm-ffi, so neither side can take the other's for its own.
AGREE(objects, (int)TENON_TYPE_OWNED_STRING > (int)kTVMFFISmallBytes &&
                   (int)TENON_TYPE_MODULE < (int)kTVMFFIStaticObjectBegin);

// The functions of floats that C, CUDA and Metal all have.
// clang-format off
SHIM_UNARY(acos) SHIM_UNARY(acosh) SHIM_UNARY(asin) SHIM_UNARY(asinh) SHIM_UNARY(atan)
SHIM_UNARY(atanh) SHIM_UNARY(ceil) SHIM_UNARY(cos) SHIM_UNARY(cosh) SHIM_UNARY(exp)
SHIM_UNARY(exp2) SHIM_UNARY(fabs) SHIM_UNARY(floor) SHIM_UNARY(log) SHIM_UNARY(log10)
SHIM_UNARY(log2) SHIM_UNARY(rint) SHIM_UNARY(round) SHIM_UNARY(sin) SHIM_UNARY(sinh)
SHIM_UNARY(sqrt) SHIM_UNARY(tan) SHIM_UNARY(tanh) SHIM_UNARY(trunc)
SHIM_BINARY(atan2) SHIM_BINARY(copysign) SHIM_BINARY(fmax) SHIM_BINARY(fmin) SHIM_BINARY(fmod)
SHIM_BINARY(pow)

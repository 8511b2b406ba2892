/* zig has no C library for a bare chip. Its compiler and runtime have all that an export calls. */
#define NAN __builtin_nanf("")
#define isfinite __builtin_isfinite
#define copysign __builtin_copysign
#define fabs __builtin_fabs
#define fmod __builtin_fmod
#define fmodf __builtin_fmodf

/* The few library functions that the compiler calls by itself. With these an image needs no runtime
 * library, which zig would take several seconds to compile on first use. */
#include <stddef.h>
#include <stdint.h>

#define ALSO(name, function) __typeof__(function) name __attribute__((alias(#function)))

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    return to;
}
ALSO(__aeabi_memcpy, memcpy);
ALSO(__aeabi_memcpy4, memcpy);
ALSO(__aeabi_memcpy8, memcpy);

void __aeabi_memset(void *to, size_t size, int value) {
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)to)[i] = (uint8_t)value;
    }
}
ALSO(__aeabi_memset4, __aeabi_memset);
ALSO(__aeabi_memset8, __aeabi_memset);

void __aeabi_memclr(void *to, size_t size) {
    __aeabi_memset(to, size, 0);
}
ALSO(__aeabi_memclr4, __aeabi_memclr);
ALSO(__aeabi_memclr8, __aeabi_memclr);

/* Stands in for py/dynruntime.h, with the little of its native interface, version 6.3, that
 * module.c uses. The loader fills in the three objects in .links, as export/mpy.py asks it to. */
#ifndef TT_RUNTIME_H
#define TT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

typedef void *mp_obj_t, mp_obj_fun_bc_t;

typedef struct {
    void *buf;
    size_t len;
    int typecode;
} mp_buffer_info_t;

typedef struct {
    void *const *functions; /* the firmware's table of them */
    const uint16_t *names;  /* the module's own: _call, then exec */
    const mp_obj_t *source; /* wrapper.py, as a string */
} tt_links;

#define TT_LINKED(order) const volatile __attribute__((used, section(".links." #order)))
static TT_LINKED(0) tt_links links = {0};

/* Entry `index` of the firmware's table, as a function with this result and these parameters. */
#define TT_FIRMWARE(index, result, ...) ((result (*)(__VA_ARGS__))links.functions[index])

enum { TT_AS_INT = 2, MP_BUFFER_READ = 1, TT_OR_RAISE = 4 };

#define mp_obj_get_int(object) TT_FIRMWARE(3, size_t, mp_obj_t, size_t)(object, TT_AS_INT)
#define mp_obj_new_int(number) TT_FIRMWARE(4, mp_obj_t, size_t, size_t)(number, TT_AS_INT)
#define mp_load_global TT_FIRMWARE(7, mp_obj_t, size_t)
#define mp_store_global TT_FIRMWARE(13, void, size_t, mp_obj_t)
#define tt_call_function TT_FIRMWARE(27, mp_obj_t, mp_obj_t, size_t, const mp_obj_t *)
#define mp_get_buffer_raise(object, info, flags)                                                   \
    TT_FIRMWARE(65, _Bool, mp_obj_t, mp_buffer_info_t *, size_t)(object, info, flags | TT_OR_RAISE)

#define MP_QSTR__call links.names[0]
#define MP_OBJ_FROM_PTR(pointer) ((mp_obj_t)(pointer))

/* Its first word is its type. */
#define MP_DEFINE_CONST_FUN_OBJ_3(name, function)                                                  \
    TT_LINKED(1) struct {                                                                          \
        void *type;                                                                                \
        mp_obj_t (*run)(mp_obj_t, mp_obj_t, mp_obj_t);                                             \
    } name = {NULL, function}

/* An import has already made the module's globals the current ones. Running wrapper.py in them lets
 * the module be one file with no need for MicroPython's cross-compiler. */
#define MP_DYNRUNTIME_INIT_ENTRY
#define MP_DYNRUNTIME_INIT_EXIT                                                                    \
    return tt_call_function(mp_load_global(links.names[1]), 1, links.source);

/* The loader starts at the first byte. */
#if defined(__x86_64__)
#define TT_JUMP "jmp mpy_init"
#elif defined(__riscv)
#define TT_JUMP "tail mpy_init"
#else
#define TT_JUMP "push {r4, lr}\n bl mpy_init\n pop {r4, pc}"
#endif
__asm__(".pushsection .entry, \"ax\"\n" TT_JUMP "\n.popsection");

#endif

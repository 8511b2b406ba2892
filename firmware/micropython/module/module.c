/* The export's calls as one MicroPython function, _call(job, loop, data), which wrapper.py uses.
 *
 * `loop` and `data` are buffers. Numbers travel in `data` as doubles, so no float passes through a
 * register, and it does not matter how the firmware's own floats are built. */
#ifdef MICROPY_ENABLE_DYNRUNTIME
#include "py/dynruntime.h"
#else
#include "runtime.h"
#endif

#include "trimtab_loop.h"

/* wrapper.py has the same list. */
enum { SIZE, INIT, TICK, FAULT, STATUS, RESTART, SAVE, LOAD, MODE };
enum { TRACK = MODE + 1, TAKE_OVER, GAINS, FILTER, LIMITS, FOLLOW, PROFILE, PROGRESS };

/* A native module has no C library. `volatile` keeps these from being compiled into themselves. */
void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    return to;
}

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile uint8_t *)to)[i] = (uint8_t)value;
    }
    return to;
}

static size_t run(int job, trimtab_loop *loop, void *data, size_t size) {
    double *x = data;
    switch (job) {
    case SIZE:
        x[0] = TRIMTAB_SAVED_SIZE;
        return sizeof *loop;
    case INIT:
        trimtab_init(loop);
        return 0;
#if TRIMTAB_POLICY
    case TICK:
        trimtab_act(loop, x, x + TRIMTAB_INPUTS);
        return 0;
#else
    case TICK:
        x[0] = trimtab_step(loop, x[0], x[1], x + 4);
        return 0;
    case TRACK:
        x[0] = trimtab_track(loop, x[0], x[2], x[3], x[1], x + 4);
        return 0;
    case TAKE_OVER:
        trimtab_restart_from(loop, (float)x[0]);
        return 0;
    case GAINS:
        return trimtab_set_gains(loop, (float)x[0], (float)x[1], (float)x[2]);
    case FILTER:
        return trimtab_set_filter(loop, (float)x[0]);
    case LIMITS:
        return trimtab_set_limits(loop, (float)x[0], (float)x[1]);
#endif
#ifdef TRIMTAB_PROFILE_TICKS
    case FOLLOW:
        x[0] = trimtab_follow(loop, x[1], x + 4);
        return 0;
    case PROFILE:
        return trimtab_profile(loop, (uint8_t)x[0]);
    case PROGRESS:
        x[0] = trimtab_profile_tick(loop);
        x[1] = TRIMTAB_PROFILE_TICKS;
        x[2] = trimtab_profile_setpoint(loop);
        return trimtab_profile_state(loop);
#endif
    case MODE:
        return trimtab_set_mode(loop, (uint8_t)x[0]);
    case FAULT:
        return trimtab_fault(loop);
    case STATUS:
        return trimtab_status(loop);
    case RESTART:
        trimtab_restart(loop);
        return 0;
    case SAVE:
        return trimtab_save(loop, data, size);
    case LOAD:
        return trimtab_load(loop, data, size);
    default:
        return 0;
    }
}

static mp_obj_t call(mp_obj_t job, mp_obj_t state, mp_obj_t data) {
    mp_buffer_info_t loop, bytes;
    mp_get_buffer_raise(state, &loop, MP_BUFFER_READ);
    mp_get_buffer_raise(data, &bytes, MP_BUFFER_READ);
    return mp_obj_new_int(run((int)mp_obj_get_int(job), loop.buf, bytes.buf, bytes.len));
}
static MP_DEFINE_CONST_FUN_OBJ_3(call_object, call);

mp_obj_t mpy_init(mp_obj_fun_bc_t *self, size_t n_args, size_t n_kw, mp_obj_t *args) {
    MP_DYNRUNTIME_INIT_ENTRY
    mp_store_global(MP_QSTR__call, MP_OBJ_FROM_PTR(&call_object));
    MP_DYNRUNTIME_INIT_EXIT
}

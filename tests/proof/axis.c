/* One inductive step of an axis, with any place in a group and anything from the other axes.
 *
 * tick.c proves that tt_control_step keeps the invariant. So here it is a call that needs the
 * invariant, and leaves any state within it. */
#define main tick_main
#include "tick.c"
#undef main

static void proved_step(tt_control *stepped, const tt_input *in, tt_output *out) {
    checking = 1;
    invariant();
    checking = 0;
    Frama_C_make_unknown((char *)stepped, sizeof *stepped);
    Frama_C_make_unknown((char *)out, sizeof *out);
    invariant();
}

#define tt_control_step proved_step
#include "tt_axis.h"

static tt_axis_config place;
static tt_axis axis;
static tt_group group;

/* What core/group.py writes. */
static void any_place(void) {
    SIZE(place.centre, TT_Q24_MAX);
    SIZE(place.half, TT_Q24_MAX);
    RANGE(place.every, 1, UINT16_MAX);
    RANGE(place.index, 0, TT_MAX_AXES - 1);
    RANGE(place.outer, -1, TT_MAX_AXES - 1);
    RANGE(place.inner, -1, TT_MAX_AXES - 1);
    RANGE(place.together, 0, 1);
    place.watched = WATCHED;
    EACH(i, TT_MAX_INPUTS) {
        RANGE(place.from[i], 0, TT_MAX_AXES - 1);
        RANGE(place.motion[i], 0, TT_SHOWN - 1);
    }
}

int main(void) {
    any_start();
    any_place();
    Frama_C_make_unknown((char *)&axis, sizeof axis);
    Frama_C_make_unknown((char *)&group, sizeof group);
    RANGE(group.stopped, 0, 1);
    if (Frama_C_interval(0, 1)) {
        tt_axis_step(&axis, &place, &control, &group);
    } else {
        tt_axis_finish(&axis, &place, &control, &group);
    }
    checking = 1;
    invariant();
    return 0;
}

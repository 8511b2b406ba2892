/* The host's build of tt_control.c, in which the net runs on vectors. */
#include <stdint.h>

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__aarch64__))
typedef int16_t tt_value;
#include "tt_host_lanes.h"
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#include "tt_control.h"

void tt_control_step_avx2(tt_control *control, const tt_input *in, tt_output *out);
static void tt_control_step_plain(tt_control *control, const tt_input *in, tt_output *out);

/* Both builds lay the weights out alike. */
void tt_control_step(tt_control *control, const tt_input *in, tt_output *out) {
    const bool modern = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    (modern ? tt_control_step_avx2 : tt_control_step_plain)(control, in, out);
}
#define tt_control_step tt_control_step_plain
#endif

#include "tt_control.c" /* NOLINT(bugprone-suspicious-include) */

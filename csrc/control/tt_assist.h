/* The law of assist mode.
 *
 *     command = limit(model(plan) + authority * net(plan, inputs) + pid(reference - reading))
 *
 * It runs in one of three ways, by what is known:
 *
 *   - Planning, once the model is trusted. The reference is the plan.
 *   - Feeding, with no such model but with the caller's own trajectory, or on a ramp or a knob with
 *     a fitted model that is too rough to plan by. The setpoint is the plan and the reference, and
 *     the model and the net add what they have learned so far.
 *   - Otherwise the PID meets the bare setpoint just as it would alone: the integral takes up
 *     whatever a new setpoint changes in the other two, which only answer the measured inputs. */
#ifndef TT_ASSIST_H
#define TT_ASSIST_H

#include "tt_learn.h"
#include "tt_wrap.h"

/* The effort that a limit leaves to the model, beside the net and the integral. */
TT_INLINE int32_t tt_assist_reach(const tt_control *control, int16_t limit) {
    const tt_running *run = &control->run;
    const int32_t command =
        tt_q24_from_q15(limit) - tt_q24_from_q15(run->share) - tt_pid_coarse(run->pid.integral);
    return tt_model_effort_of(&tt_control_config(control)->model, control->tuning.reverse, command);
}

TT_STAGE void tt_assist_brake(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    const tt_tuning *tuning = &control->tuning;
    tt_running *run = &control->run;
    tt_state state;
    tt_sample_plan(run, &state);
#ifndef TT_WITHOUT_CROSS
    int16_t calm[TT_MAX_MODELLED];
    state.inputs = tt_cross_calm(&config->model.cross, state.inputs, config->model.inputs, calm);
#endif
    int32_t *ease = &control->model.ease;
    const bool rising = run->plan.now.rate > run->setpoint.aim.rate;
    const int32_t reach =
        tt_assist_reach(control, (rising == tuning->reverse ? tuning->high : tuning->low)[0]);
    tt_plan_refresh(&run->plan, &config->plan, &config->model, control->model.theta, &state,
                    &run->setpoint.aim, reach, tt_magnitude(*ease));
    if (*ease < 0 && control->model.trusted) {
        const bool brisk =
            tt_plan_stiff(&config->plan, control->model.theta) ||
            tt_pace_too_brisk(&config->pace, control->model.theta, run->plan.settle, -*ease);
        const int32_t easier = tt_q24_mul(*ease, TT_EASIER);
        *ease = brisk && -easier <= config->pace.most_ease
                    ? easier
                    : tt_q24_min(-*ease, config->pace.most_ease);
    }
}

/* The PID's error from a reference. */
TT_SHARED int32_t tt_assist_error(const tt_control *control, int32_t reference) {
    const int32_t outside = tt_sense_outside(&tt_control_config(control)->sense,
                                             tt_q24(reference - control->run.sense.reading));
    const int32_t gap = tt_q24_within(tt_q24_shift(outside, 4), TT_ERROR_LIMIT);
    return control->tuning.reverse ? -gap : gap;
}

/* The integral takes up what the error adds to a manual command. False if that is so much that the
 * setpoint is a new one, to be met at once. */
TT_INLINE bool tt_assist_take_over(tt_control *control) {
    tt_pid *pid = &control->run.pid;
    pid->filtered = tt_assist_error(control, control->run.setpoint.value);
    const int32_t kick = tt_pid_pd(pid, &control->tuning);
    if (tt_magnitude(kick) > TT_UNIT) {
        return false;
    }
    tt_pid_shift(pid, -kick);
    return true;
}

/* A plan that is at rest makes no move to a setpoint within the dead band. */
TT_INLINE void tt_assist_rest(tt_running *run, const tt_config *config) {
    tt_motion *aim = &run->setpoint.aim;
    if (run->plan.direction == 0 &&
        tt_magnitude(aim->level - run->sense.reading) <= config->sense.band) {
        if (run->setpoint.change != 0 || aim->rate != 0 || !run->started) {
            tt_plan_start(&run->plan, &config->plan, aim->level);
            run->rebase |= run->started;
        }
        aim->rate = aim->accel = 0;
    }
}

/* Chooses among the three ways, and puts the plan where this tick needs it. */
TT_INLINE void tt_assist_choose(tt_control *control, const tt_input *in, bool acting) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    tt_plan *plan = &run->plan;
    tt_setpoint *setpoint = &run->setpoint;
    /* Planning starts only from a loop that is close to its reference, and not on a ramp. */
    const bool ramping = config->setpoint.ramp && setpoint->ramping;
    const bool ready =
        run->planning ||
        (!ramping && tt_magnitude(run->feedback - tt_pid_coarse(run->pid.integral)) < TT_ONE / 4);
    /* A move that is under way is seen through, or the integral would inherit its effort. */
    const bool trusted = control->model.trusted ||
                         (run->planning && plan->direction != 0 && setpoint->aim.rate == 0);
    const bool planning = acting && trusted && control->model.ease > 0 &&
                          control->model.ease <= config->pace.most_ease && (ready || !run->started);
    const bool led = planning || (in->flags & TT_TRAJECTORY);
    /* A setpoint that wanders within a dead band must move nothing. */
    const bool feeding = led || (config->pace.most_ease == 0 && !config->sense.band &&
                                 control->model.trusted && setpoint->aim.rate != 0);
    if (!run->started) {
        /* A trusted model knows what command the rig needs. Otherwise start from the last one. */
        const bool afresh = !(run->manual && tt_assist_take_over(control)) && planning;
        tt_plan_start(plan, &config->plan, afresh ? run->sense.reading : setpoint->value);
        run->pid.integral = afresh ? 0 : run->pid.integral;
        run->rebase = !afresh;
        run->absorbed = plan->now.level;
    } else {
        run->rebase |= led && !run->feeding;
        if (planning && !run->planning && tt_control_mode(control) != TT_MODE_FROZEN) {
            /* A model is learned without its constant, which the next start will count on. */
            const int32_t held = tt_pid_coarse(run->pid.integral);
            tt_learn_constant(control, control->tuning.reverse ? -held : held);
            run->rebase = true;
        }
    }
    if (!feeding) {
        /* What a motion needed is not for the integral to keep, so that stops a tick sooner. */
        const int32_t level = run->feeding ? plan->now.level : setpoint->value;
        if (level != plan->now.level) {
            run->rebase = true;
            run->absorbed = level;
            run->schedule.pause = 4 * config->schedule.pause;
        }
        tt_plan_start(plan, &config->plan, level);
    } else if (!planning) {
        if (ramping) {
            setpoint->aim.level = setpoint->value;
        }
        tt_plan_place(plan, &setpoint->aim);
    } else if (config->sense.band) {
        tt_assist_rest(run, config);
    }
    if (planning && !(in->flags & TT_TRAJECTORY) && setpoint->aim.rate != 0) {
        if (tt_plan_stiff(&config->plan, control->model.theta)) {
            tt_plan_hang_back(plan, &config->plan, &setpoint->aim, setpoint->value);
        }
        tt_plan_doubt(plan, &setpoint->aim);
    }
    if (acting && plan->inertia == 0) { /* the first tick that acts cannot wait for its turn */
        run->schedule.jobs =
            config->schedule.strict ? (int)TT_JOB_BRAKE : run->schedule.jobs | TT_JOB_BRAKE;
    }
    if (acting && (run->schedule.jobs & TT_JOB_BRAKE)) {
        tt_assist_brake(control);
    }
    run->planning = planning;
    run->feeding = feeding;
    plan->given = planning ? plan->reference : setpoint->value;
}

/* While friction holds the rig the integral wanders. Take that back as the plan moves off. */
TT_INLINE void tt_assist_unstick(tt_control *control, int8_t was_moving) {
    tt_running *run = &control->run;
    if (run->plan.direction != 0 && !was_moving) {
        const int32_t most =
            tt_q24_shift(tt_magnitude(control->model.theta[TT_TERM_DIRECTION]), 4 + 1);
        tt_pid_shift(&run->pid, -tt_q24_within(run->drift, most));
        run->drift = 0;
    }
}

/* The model's part of the command. Sets `steady` to the same with no acceleration. */
TT_INLINE void tt_assist_model(tt_control *control, int32_t *steady) {
    const tt_config *config = tt_control_config(control);
    const tt_model_config *model = &config->model;
    tt_running *run = &control->run;
    tt_plan *plan = &run->plan;
    tt_state state;
    tt_sample_plan(run, &state);
    state.motion.level =
        tt_q24(plan->now.level + tt_q24_down(plan->now.rate, (uint8_t)(model->unit + 1)));
    plan->coasting = tt_model_effort(model, control->model.theta, &state);
    const int32_t held = tt_learn_held(run, plan->coasting);
    const int32_t effort = tt_q24_mul_add(held, plan->inertia, plan->now.accel);
    run->modelled = tt_model_command_for(model, control->tuning.reverse, effort);
    *steady = tt_model_command_for(model, control->tuning.reverse, held);
}

TT_STAGE void tt_assist_step(tt_control *control, const tt_input *in) {
    const tt_config *config = tt_control_config(control);
    const tt_tuning *tuning = &control->tuning;
    tt_running *run = &control->run;
    const uint8_t mode = tt_control_mode(control);
    const bool acting = mode >= TT_MODE_FROZEN, first = !run->started;
    const int8_t was_moving = run->plan.direction;

    tt_sense_extras(&run->sense, &config->sense, in->inputs, config->inputs, config->phases, first,
                    &run->now.x[TT_MOTION_FEATURES]);
    if (first && (config->setpoint.ramp || config->sense.wraps)) {
        run->setpoint.value = run->sense.reading;
    }
    int32_t setpoint = tt_sense_level(in->setpoint, in->flags);
    if (config->sense.wraps) {
        setpoint = tt_wrap_setpoint(setpoint, run->setpoint.value, run->sense.reading);
    }
    tt_setpoint_step(&run->setpoint, &config->setpoint, setpoint, in, config->model.unit, first,
                     run->planning);
    tt_assist_choose(control, in, acting);

    const bool netted = !config->netless && mode != TT_MODE_OFF && mode != TT_MODE_MODEL;
    const bool stale = config->schedule.strict && netted && !(run->schedule.jobs & TT_JOB_FORWARD);
#ifndef TT_WITHOUT_NET
    if (netted && !stale) {
        tt_sample_motion(&run->plan, run->now.x);
        tt_sample_squash(config, run->now.x);
        tt_network_forward(&control->network, &config->network, &run->now);
    }
#endif
    run->share = (int16_t)(netted && acting ? tt_guard_share(run->authority, run->now.y[0]) : 0);

    int32_t steady = run->modelled = 0;
    if (run->planning) {
        tt_plan_steer(&run->plan, &config->plan, &run->setpoint.aim, config->model.unit);
    }
    if (acting) {
        tt_assist_model(control, &steady);
        tt_assist_unstick(control, was_moving);
    }
    steady = tt_q24(steady + tt_q24_from_q15(run->share));
    if (run->rebase) {
        tt_pid_shift(&run->pid, tt_q24_shift(tt_q24(run->steady - steady), 4));
    }
#ifndef TT_WITHOUT_NET
    if (run->rebase || first) {
        tt_guard_rebase(&run->guard, run->now.y[0]);
    }
#endif
    run->rebase &= stale; /* the net has yet to see the jump */
    run->steady = steady;

    run->error = tt_assist_error(control, run->plan.given);
    if (first) {
        run->pid.filtered = run->error;
    }
    if (tuning->i.mantissa == 0) {
        tt_pid_leak(&run->pid, tt_widen(config->safe[0]), acting, tt_setting(&config->pid.leak));
    }
    const int32_t feed = tt_q24(run->modelled + tt_q24_from_q15(run->share));
    const int32_t before = run->pid.integral;
    /* Most of the error on the way to a new setpoint is the model's timing, and passes. If the
     * integral gathered it, the reading would have to overshoot to give it back. */
    const bool under_way = run->planning && run->setpoint.aim.rate == 0 &&
                           tt_magnitude(run->setpoint.value - run->plan.given) > TT_ONE / 256;
    const tt_window window = tt_limit_window(&config->limit, tuning, run->command[0], &run->owed);
    run->feedback = tt_pid_step(&run->pid, &config->pid, tuning, window, run->error, feed,
                                !run->planning, under_way);
    /* A cut by the model's rule is a limit too. `wanted` and the command are still the last tick's.
     */
    if (config->supervisor.runaway.enabled && run->supervisor.cut &&
        tt_setpoint_lesser(run->pid.integral - before,
                           tt_q24(run->wanted - tt_q24_from_q15(run->command[0]))) != 0) {
        run->pid.integral = before;
    }
    run->drift = tt_q24(run->drift + (run->pid.integral - before));
    if (run->plan.direction != 0) {
        tt_smooth(&run->drift, 0, tt_shifted(tt_setting(&config->pid.leak), 1));
    }
    run->wanted = tt_q24(feed + run->feedback);
    run->command[0] = tt_limit_to(window, tt_q24_to_q15(run->wanted));
}

/* The setpoint that the supervisor may expect the reading to reach: the near edge of the band. */
TT_INLINE int32_t tt_assist_expected(const tt_running *run, const tt_config *config) {
    const int8_t side =
        (int8_t)(config->supervisor.runaway.enabled ? tt_supervisor_side(&run->supervisor)
                                                    : config->supervisor.stall.side);
    return config->sense.band && side
               ? tt_q24(run->setpoint.value - tt_signed(config->sense.band, side))
               : run->setpoint.value;
}

/* When the setpoint drops, a command that slews is left driving a reading that is past it. That is
 * no fault, so the command goes on down at its own pace. */
TT_INLINE void tt_assist_slew_down(tt_control *control, int16_t applied) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const int32_t drive = (int32_t)applied - config->safe[0];
    const int32_t pushed = drive ? drive : run->wanted - tt_q24_from_q15(applied);
    if (run->supervisor.cut && run->supervisor.waited == 0 && run->sense.invalid == 0 &&
        tt_signed(tt_assist_error(control, run->setpoint.value), pushed) < 0) {
        const int32_t step = (int32_t)config->limit.slew + (run->owed < config->limit.slew_256ths);
        run->command[0] = (int16_t)tt_q24_within(applied - tt_q24_within(drive, step), INT16_MAX);
        run->supervisor.cut = false;
    }
}

/* `applied` is the last tick's command. */
TT_STAGE uint8_t tt_assist_supervise(tt_control *control, int16_t applied) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const bool ramping = config->setpoint.ramp && run->setpoint.ramping;
    const tt_observed seen = {run->sense.reading,
                              tt_assist_expected(run, config),
                              ramping ? tt_signed(config->setpoint.ramp, run->setpoint.ramping)
                                      : run->setpoint.aim.rate,
                              &run->now.x[TT_MOTION_FEATURES],
                              applied,
                              config->safe[0],
                              !run->started};
    const uint8_t fault = tt_supervisor_step(&run->supervisor, &config->supervisor, &config->model,
                                             &control->tuning, &seen, &run->command[0]);
    if (tt_limit_slews(&config->limit)) {
        tt_assist_slew_down(control, applied);
    }
    return fault;
}

/* A slow integral takes long to allow for a new level, and until then the model's change of command
 * stands unchecked. If the reading overshoots far, take that change back, as if the PID were alone.
 */
TT_INLINE void tt_assist_retract(tt_control *control) {
    const tt_plan_config *config = &tt_control_config(control)->plan;
    tt_running *run = &control->run;
    const int32_t ahead = tt_q24(run->plan.now.level - run->absorbed);
    /* A reading that follows the plan back to a new setpoint has not overshot. */
    const int32_t over = tt_setpoint_lesser(tt_q24(run->sense.reading - run->setpoint.value),
                                            tt_q24(run->sense.reading - run->plan.given));
    if (config->retract_part > 0 && tt_signed(over, ahead) > TT_LARGE_JUMP) {
        const int32_t back = tt_q24_mul(ahead, config->retract_part);
        const int32_t effort = tt_q24_mul(back, tt_q24_max(control->model.theta[TT_TERM_LEVEL], 0));
        tt_pid_shift(&run->pid, tt_q24_shift(control->tuning.reverse ? effort : -effort, 4));
        run->absorbed = tt_q24(run->absorbed + back);
    }
    tt_q24_follow(&run->absorbed, run->plan.now.level, config->absorb_part);
}

/* A wrong model can take the plan anywhere, and then drive the rig on in order to bring the plan
 * back. So once the reading is well past the setpoint and the plan is well short of it, the model
 * loses its trust, and the PID starts again from the safe command. */
TT_INLINE void tt_assist_check(tt_control *control) {
    tt_running *run = &control->run;
    if (tt_magnitude(run->error) < TT_UNIT / 4) { /* as it nearly always is */
        return;
    }
    const int32_t smooth = tt_q24_shift(run->refine.lags[TT_FILTERED_LEVEL][1], -TT_FILTER_BITS);
    const int32_t past = tt_setpoint_lesser(tt_q24(run->sense.reading - run->setpoint.value),
                                            tt_q24(smooth - run->setpoint.value)); /* no spike */
    const int32_t left = tt_q24(run->setpoint.value - run->plan.given);
    if (tt_magnitude(tt_setpoint_lesser(past, left)) > TT_LARGE_JUMP) {
        control->model.trusted = false;
        run->planning = run->feeding = false;
        run->rebase = true;
        run->steady =
            tt_q24_from_q15(tt_control_config(control)->safe[0]) - tt_pid_coarse(run->pid.integral);
    }
}

/* What follows from the command as it was finally given: learning, and the plan's next tick. */
TT_STAGE void tt_assist_follow(tt_control *control) {
    const tt_config *config = tt_control_config(control);
    tt_running *run = &control->run;
    const uint8_t mode = tt_control_mode(control);
    const int32_t command = tt_q24_from_q15(run->command[0]);
    const bool saturated = tt_magnitude(run->wanted - command) > tt_q24_from_q15(1);
    if (saturated && run->planning) {
        run->modelled = command - tt_q24_from_q15(run->share) - run->feedback;
        tt_plan_yield(&run->plan,
                      tt_model_effort_of(&config->model, control->tuning.reverse, run->modelled));
    }

#ifndef TT_WITHOUT_REFINE
    /* A reading that is held would teach the model that the rig had stopped. */
    if (run->sense.invalid > 1) {
        run->refine.warm = 0;
    }
#endif
    /* Unless the plan allows for it, a saturated command is not the one that the move needed. */
    if ((saturated && !run->planning) || run->supervisor.waited >= config->supervisor.doubt) {
        run->schedule.pause = run->schedule.pause > config->schedule.pause ? run->schedule.pause
                                                                           : config->schedule.pause;
    }
    run->schedule.pause -= run->schedule.pause > 0;
    if (mode != TT_MODE_OFF) {
        tt_learn_step(control, mode, saturated);
    }
    if (run->planning && mode != TT_MODE_FROZEN && !control->hold) {
        const int32_t given = run->plan.given;
        control->model.ease =
            tt_pace_judge(&run->pace, &config->pace, control->model.ease, run->setpoint.change,
                          tt_q24(given - run->sense.reading), tt_q24(run->setpoint.value - given),
                          config->model.unit);
    }
    if (run->planning) {
        tt_assist_check(control);
    }
    if (run->feeding && mode >= TT_MODE_FROZEN) {
        tt_assist_retract(control);
    }
    if (run->feeding) {
        tt_plan_advance(&run->plan, &config->model);
        tt_plan_reference(&run->plan, &config->plan);
    }
}

#endif

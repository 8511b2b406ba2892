// One loop's learning controller, in the loop file's own units.
#ifndef TT_ARDUINO_H
#define TT_ARDUINO_H

#include <Arduino.h>

#include "trimtab_device.h"

// Paces a sketch's loop() from micros(), without drift, and across its wrap.
class TrimtabTimer {
  public:
    // True once a period. After a stall it skips the periods that were missed, and counts them.
    bool due() {
        const uint32_t periods = trimtab_timer_periods(&timer_, micros());
        overruns_ += periods > 1 ? periods - 1 : 0;
        return periods > 0;
    }

    uint32_t overruns() const {
        return overruns_;
    }

  private:
    trimtab_timer timer_ = {0, false};
    uint32_t overruns_ = 0;
};

// trimtab_loop.h describes each call.
class Trimtab : public TrimtabTimer {
  public:
    Trimtab() {
        trimtab_init(&loop_);
    }

#if TRIMTAB_POLICY
    void act(const double (&state)[TRIMTAB_INPUTS], double (&commands)[TRIMTAB_COMMANDS]) {
        trimtab_act(&loop_, state, commands);
    }
    void actf(const float (&state)[TRIMTAB_INPUTS], float (&commands)[TRIMTAB_COMMANDS]) {
        trimtab_actf(&loop_, state, commands);
    }
#elif TRIMTAB_INPUTS
    double step(double setpoint, double measurement, const double (&inputs)[TRIMTAB_INPUTS]) {
        return trimtab_step(&loop_, setpoint, measurement, inputs);
    }

    double track(double setpoint, double rate, double accel, double measurement,
                 const double (&inputs)[TRIMTAB_INPUTS]) {
        return trimtab_track(&loop_, setpoint, rate, accel, measurement, inputs);
    }

    float stepf(float setpoint, float measurement, const float (&inputs)[TRIMTAB_INPUTS]) {
        return trimtab_stepf(&loop_, setpoint, measurement, inputs);
    }

    float trackf(float setpoint, float rate, float accel, float measurement,
                 const float (&inputs)[TRIMTAB_INPUTS]) {
        return trimtab_trackf(&loop_, setpoint, rate, accel, measurement, inputs);
    }
#else
    double step(double setpoint, double measurement) {
        return trimtab_step(&loop_, setpoint, measurement, nullptr);
    }

    double track(double setpoint, double rate, double accel, double measurement) {
        return trimtab_track(&loop_, setpoint, rate, accel, measurement, nullptr);
    }

    float stepf(float setpoint, float measurement) {
        return trimtab_stepf(&loop_, setpoint, measurement, nullptr);
    }

    float trackf(float setpoint, float rate, float accel, float measurement) {
        return trimtab_trackf(&loop_, setpoint, rate, accel, measurement, nullptr);
    }
#endif

#if !TRIMTAB_POLICY
    void restart(float command) {
        trimtab_restart_from(&loop_, command);
    }
    bool setGains(float kp, float ki, float kd) {
        return trimtab_set_gains(&loop_, kp, ki, kd);
    }
    bool setFilter(float seconds) {
        return trimtab_set_filter(&loop_, seconds);
    }
    bool setLimits(float low, float high) {
        return trimtab_set_limits(&loop_, low, high);
    }
#endif
#ifdef TRIMTAB_PROFILE_TICKS
    float follow(float measurement, const float *inputs = nullptr) {
        return trimtab_followf(&loop_, measurement, inputs);
    }
    bool profile(uint8_t action) {
        return trimtab_profile(&loop_, action);
    }
    uint8_t profileState() const {
        return trimtab_profile_state(&loop_);
    }
    int32_t profileTick() const {
        return trimtab_profile_tick(&loop_);
    }
    float profileSetpoint() const {
        return trimtab_profile_setpoint(&loop_);
    }
#endif
    bool setMode(uint8_t value) {
        return trimtab_set_mode(&loop_, value);
    }
    uint8_t mode() const {
        return trimtab_mode(&loop_);
    }

    void save(uint8_t (&bytes)[TRIMTAB_SAVED_SIZE]) {
        trimtab_save(&loop_, bytes, sizeof bytes);
    }
    uint8_t load(const void *bytes, size_t size = TRIMTAB_SAVED_SIZE) {
        return trimtab_load(&loop_, bytes, size);
    }

    uint8_t fault() const {
        return trimtab_fault(&loop_);
    }
    const char *faultName() const {
        return trimtab_fault_name(fault());
    }
    uint8_t status() const {
        return trimtab_status(&loop_);
    }
    void restart() {
        trimtab_restart(&loop_);
    }

    // For the calls of trimtab_loop.h that have no method here, and for those of tt_control.h.
    trimtab_loop *handle() {
        return &loop_;
    }
    tt_control *control() {
        return &loop_.control;
    }

  private:
    trimtab_loop loop_;
};

#endif

/* One loop between an ESPHome sensor and output. It gives the loop what the loop cannot get for
 * itself: an even clock, word of a sensor that has gone quiet, and a memory across reboots. */
#pragma once

#include <vector>

#include "esphome/components/binary_sensor/binary_sensor.h"
#include "esphome/components/button/button.h"
#include "esphome/components/output/float_output.h"
#include "esphome/components/sensor/sensor.h"
#include "esphome/components/text_sensor/text_sensor.h"
#include "esphome/core/component.h"
#include "esphome/core/preferences.h"
#ifdef USE_OTA_STATE_LISTENER
#include "esphome/components/ota/ota_backend.h"
#endif

#include "trimtab_loop.h"

namespace esphome::trimtab_component {

/* An output, and its level from 0 to 1. One that is only on or off is on for that share of `cycle`
 * milliseconds. */
struct Outlet {
    output::FloatOutput *smooth;
    output::BinaryOutput *switched;
    uint32_t cycle;
    float level{0};
    bool on{false};
    uint32_t turn{UINT32_MAX};

    void set(float share);
    void keep_time();
};

class Controller : public Component
#ifdef USE_OTA_STATE_LISTENER
    ,
                   public ota::OTAGlobalStateListener
#endif
{
  public:
    void set_sensor(sensor::Sensor *sensor, uint32_t timeout) {
        sensor_ = sensor;
        timeout_ = timeout;
    }
    /* The commands at which both outputs are off, and at which each is fully on. */
    void set_scale(float zero, float full, float reverse_full) {
        zero_ = zero;
        full_scale_ = full;
        reverse_scale_ = reverse_full;
    }
    void set_actuator(float safe, bool relay, bool slews) {
        safe_ = safe;
        relay_ = relay;
        slews_ = slews;
    }
    void add_input(sensor::Sensor *input) {
        inputs_.push_back(input);
    }
    /* The first takes commands above `zero`, and the second those below. */
    void add_output(output::FloatOutput *smooth, output::BinaryOutput *switched, uint32_t cycle) {
        outlets_.push_back({smooth, switched, cycle});
    }
    void set_entities(text_sensor::TextSensor *status, binary_sensor::BinarySensor *problem,
                      sensor::Sensor *command) {
        status_ = status;
        problem_ = problem;
        shown_command_ = command;
    }
    void set_save_interval(uint32_t interval) {
        save_interval_ = interval;
    }

    void clear_fault();
    /* Switches on, with no bump from a command that something else was giving. */
    void take_over(float command);
#ifdef TRIMTAB_PROFILE_TICKS
    /* A tt_profile_action. Starting also switches on, and the end or an abort switches off. */
    void profile(uint8_t action);
    void set_progress(text_sensor::TextSensor *state, sensor::Sensor *done, sensor::Sensor *level) {
        stage_ = state;
        done_ = done;
        level_ = level;
    }
#endif
    /* For lambdas, which may pass it to the calls of trimtab_loop.h. */
    ::trimtab_loop *core() {
        return &core_;
    }

    void setup() override;
    void loop() override;
    void dump_config() override;
    void on_shutdown() override;
#ifdef USE_OTA_STATE_LISTENER
    /* Nothing else runs during an upload. */
    void on_ota_global_state(ota::OTAState state, float, uint8_t, ota::OTAComponent *) override {
        if (state == ota::OTA_STARTED) {
            on_shutdown();
        }
    }
#endif

  protected:
    /* What the climate and the plain controller add: restoring their entities, and showing news. */
    virtual void restore() = 0;
    virtual void show() {}
    virtual void set_enabled(bool on) = 0;
    void ask(bool enabled, float setpoint);

    bool fresh() const;
    void tick();
    void trip(uint8_t fault);
    void drive(float command);
    void report();
    void open_store();
    void save();

#ifdef TRIMTAB_PROFILE_TICKS
    bool leading() const;
    void keep_following(bool following);
    void report_progress(bool due);

    text_sensor::TextSensor *stage_;
    sensor::Sensor *done_, *level_;
    ESPPreferenceObject kept_following_; /* whether it was a profile that last switched it on */
#endif

    sensor::Sensor *sensor_, *shown_command_;
    std::vector<sensor::Sensor *> inputs_;
    std::vector<Outlet> outlets_;
    text_sensor::TextSensor *status_;
    binary_sensor::BinarySensor *problem_;
    float zero_, full_scale_, reverse_scale_, safe_;
    bool relay_, slews_;               /* the loop makes its own pulses, or limits its own pace */
    uint32_t timeout_, save_interval_; /* in milliseconds, as are the times below */

    ::trimtab_loop core_;
    float setpoint_{NAN}, reading_{NAN}, command_{NAN}, manual_{NAN};
    bool enabled_{false}, running_{false}, unsaved_{false};
    uint8_t latched_{TT_FAULT_NONE}, outages_{0};
    uint32_t now_{0}, read_at_{0}, shown_at_{0}, outage_at_{0};
    uint64_t owed_{0}; /* microseconds since the last tick was due */
    ESPPreferenceObject kept_fault_;
    std::vector<ESPPreferenceObject> pieces_;
    HighFrequencyLoopRequester hurry_;
};

class ClearButton : public button::Button, public Parented<Controller> {
    void press_action() override {
        parent_->clear_fault();
    }
};

#ifdef TRIMTAB_PROFILE_TICKS
class ProfileButton : public button::Button, public Parented<Controller> {
  public:
    explicit ProfileButton(uint8_t action) : action_(action) {}

  private:
    void press_action() override {
        parent_->profile(action_);
    }

    uint8_t action_;
};
#endif

} // namespace esphome::trimtab_component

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
    void set_scale(float full, float safe, bool relay) {
        full_scale_ = full;
        relay_ = relay;
        safe_ = safe;
    }
    void add_input(sensor::Sensor *input) {
        inputs_.push_back(input);
    }
    /* The first takes commands above zero, and the second those below. */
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
    void ask(bool enabled, float setpoint);

    bool fresh() const;
    void tick();
    void trip(uint8_t fault);
    void drive(float command);
    void report();
    void open_store();
    void save();

    sensor::Sensor *sensor_, *shown_command_;
    std::vector<sensor::Sensor *> inputs_;
    std::vector<Outlet> outlets_;
    text_sensor::TextSensor *status_;
    binary_sensor::BinarySensor *problem_;
    float full_scale_, safe_;
    bool relay_;                       /* the loop makes its own pulses */
    uint32_t timeout_, save_interval_; /* in milliseconds, as are the times below */

    ::trimtab_loop core_;
    float setpoint_{NAN}, reading_{NAN}, command_{NAN};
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

} // namespace esphome::trimtab_component

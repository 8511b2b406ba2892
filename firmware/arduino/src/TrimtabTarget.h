// Makes any board a serial test target: the host sends readings, and checks the commands.
#ifndef TT_ARDUINO_TARGET_H
#define TT_ARDUINO_TARGET_H

#include "Trimtab.h"
#include "trimtab_device.h"

class TrimtabTarget {
  public:
    TrimtabTarget() : setup_() {
        setup_.board = "arduino";
        setup_.image_id = TRIMTAB_EXPORT_ID;
        setup_.period_us = TRIMTAB_PERIOD_MICROS;
        tt_device_init(&device_, &setup_);
    }

    // Call it as often as you can. It touches no pin.
    void serve(Stream &port) {
        if (timer_.due()) {
            for (; reported_ != timer_.overruns(); reported_++) {
                tt_device_overrun(&device_, 1);
            }
            tt_device_tick(&device_, nullptr, micros());
        }
        if (port.available() > 0) {
            tt_device_receive(&device_, static_cast<uint8_t>(port.read()));
        }
        tt_device_poll(&device_, micros());
        uint8_t byte;
        if (tt_device_transmit(&device_, &byte)) {
            port.write(byte);
        }
    }

  private:
    tt_device_setup setup_;
    tt_device device_;
    TrimtabTimer timer_;
    uint32_t reported_ = 0;
};

#endif

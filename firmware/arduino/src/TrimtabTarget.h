// Makes any board a serial test target: the host sends readings, and checks the commands.
#ifndef TT_ARDUINO_TARGET_H
#define TT_ARDUINO_TARGET_H

#include "TrimtabUno.h"

class TrimtabTarget : TrimtabTargetCore {
  public:
    TrimtabTarget() : board_{this, clock, receive, send, nullptr, nullptr, nullptr, "arduino"} {
        trimtab_device_init(core(), &board_);
    }

    // Call it as often as you can. It touches no pin.
    void serve(Stream &port) {
        port_ = &port;
        trimtab_device_run(core());
    }

  private:
    static uint32_t clock(void *) {
        return micros();
    }
    static int receive(void *self) {
        return static_cast<TrimtabTarget *>(self)->port_->read();
    }
    static bool send(void *self, uint8_t byte) {
        static_cast<TrimtabTarget *>(self)->port_->write(byte);
        return true;
    }

    Stream *port_ = nullptr;
    trimtab_board board_;
};

#if defined(__AVR__) && defined(RAMSTART)
// Serial and the core take about 215 bytes, and the stack about 270.
static_assert(sizeof(TrimtabTarget) + 485 <= RAMEND + 1 - RAMSTART,
              "This chip has too little RAM. Lower net.replay or net.hidden, and export again.");
#endif

#endif

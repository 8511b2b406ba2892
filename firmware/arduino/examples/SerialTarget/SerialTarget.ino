// Upload this, then test the board from the host: trimtab run LOOP --target PORT
#include <TrimtabTarget.h>

TrimtabTarget target;

void setup() {
    Serial.begin(115200);
}

void loop() {
    target.serve(Serial);
}

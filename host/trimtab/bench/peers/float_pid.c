/* A plain PID in float, with a filtered error and conditional integration. `io` holds the setpoint
 * and the reading, and the command replaces the first. */
struct {
    float kp, ki, kd, smoothing, low, high, filtered, integral;
} pid = {PID};

void step(float *io) {
    const float error = io[0] - io[1], change = pid.smoothing * (error - pid.filtered);
    const float integral = pid.integral + pid.ki * error;
    pid.filtered += change;
    const float command = pid.kp * pid.filtered + pid.kd * change + integral;
    io[0] = command < pid.low ? pid.low : command > pid.high ? pid.high : command;
    if (io[0] == command) {
        pid.integral = integral;
    }
}

/* Built into ESPHome's host program, where these take the place of the C library's functions. Its
 * clock then moves only when it is told to, and it listens on loopback alone, on a given port. */
#pragma once

#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

inline uint64_t simulated_millis = 1000;

extern "C" int clock_gettime(clockid_t, timespec *now) noexcept {
    *now = {time_t(simulated_millis / 1000), long(simulated_millis % 1000 * 1000000)};
    return 0;
}

extern "C" int bind(int socket, const sockaddr *asked, socklen_t) noexcept {
    const bool api = ntohs(reinterpret_cast<const sockaddr_in *>(asked)->sin_port) == 6053;
    const uint16_t port = api ? atoi(getenv("API_PORT")) : 0;
    const sockaddr_in loopback = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    return syscall(SYS_bind, socket, &loopback, sizeof loopback);
}

// What this process may use of the machine: locked memory, and the CPUs near a device.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cm {

/// Bytes that this process may register, or nothing when there is no limit.
std::optional<std::uint64_t> lockable_bytes();

/// The CPUs that this process may run on: those of the device's NUMA node, if it has one and any are allowed.
std::vector<unsigned> cpus_near(const std::string& device);

/// Raises the limit on open files as far as is allowed: each QP or socket takes two.
void allow_many_descriptors();

/// How long the machine's processors have been idle, all together. Nothing if the kernel does not tell.
std::optional<double> idle_seconds();

void pin_thread(pthread_t thread, unsigned cpu);

}  // namespace cm

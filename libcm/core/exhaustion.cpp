#include "core/exhaustion.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "core/owned.hpp"

namespace cm {
namespace {

Draft out_of_descriptors(int error_number) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return error(cause::resource_limit,
               fmt::format("This process has run out of descriptors: {}. Its limit is {}.",
                           error_text(error_number), limit.rlim_cur),
               "Raise the limit on open files (ulimit -n), or use fewer threads, QPs or groups.")
      .with("errno", error_number)
      .with("max_open_files", limit.rlim_cur);
}

// EMFILE or ENFILE, or 0 if there are enough.
int descriptor_shortage() {
  // A library that failed has closed what it had opened. libibverbs holds about this many at once.
  std::array<Descriptor, 4> spares;
  for (Descriptor& spare : spares) {
    spare = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (!spare) return errno == EMFILE || errno == ENFILE ? errno : 0;
  }
  return 0;
}

}  // namespace

Finding finding_of(const std::exception& thrown) {
  if (const auto* failure = dynamic_cast<const Failure*>(&thrown)) return failure->finding();
  const auto* system = dynamic_cast<const std::system_error*>(&thrown);
  const int error_number = system != nullptr ? system->code().value() : 0;
  if (error_number == EMFILE || error_number == ENFILE) return out_of_descriptors(error_number);
  if (error_number == ENOMEM || dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr) {
    return error(cause::resource_limit, "This process has run out of memory.",
                 "Raise its limit (ulimit -v, or the job's), or ask for less at once.")
        .with("errno", ENOMEM);
  }
  if (error_number == EAGAIN) {
    return error(cause::resource_limit, fmt::format("A thread could not be started: {}.", thrown.what()),
                 "Use fewer --threads, or raise the limits on processes and memory (ulimit -u and -v).")
        .with("errno", EAGAIN);
  }
  if (system != nullptr) {
    return error(cause::system_error, fmt::format("A system call failed: {}.", thrown.what()),
                 "Check this process's limits on memory, descriptors and threads.");
  }
  return error(cause::system_error,
               fmt::format("cmkit met an error that it did not expect: {}.", thrown.what()),
               "Report it as a bug, with the command line.");
}

void require_spare_descriptors() {
  if (const int error_number = descriptor_shortage()) fail(out_of_descriptors(error_number));
}

Finding unless_out_of_descriptors(Finding failure) {
  static constexpr std::string_view disguises[] = {cause::no_device,      cause::no_driver,
                                                   cause::no_device_node, cause::no_rdma_on_interface,
                                                   cause::no_route,       cause::system_error};
  const int error_number = std::ranges::count(disguises, failure.cause) > 0 ? descriptor_shortage() : 0;
  if (error_number == 0) return failure;
  return out_of_descriptors(error_number);
}

}  // namespace cm

// Checks the MTU between hosts, with a callback. Run it on each of them; the first prints what it found.
#include <cm/mtu_check.hpp>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/signal_set.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: check_mtu cma|scm|ip HOSTS [THIS_HOST]\n";
    return 2;
  }
  asio::io_context context;
  asio::cancellation_signal stop;
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([&](std::error_code error, int) {
    if (!error) stop.emit(asio::cancellation_type::terminal);
  });

  int status = 3;
  const auto report = [&](std::error_code error, const cm::MtuResult& result) {
    signals.cancel();
    for (const cm::PathMtu& path : result.paths)
      std::cout << path.from << " -> " << path.to << ": " << path.mtu << '\n';
    for (const cm::Finding& finding : result.findings)
      std::cout << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
    if (error) {
      std::cout << "not checked: " << error.message() << '\n';
      return;
    }
    std::cout << (result.passed ? "passed" : "failed") << "; the leader was " << result.leader << '\n';
    status = result.passed ? 0 : 1;
  };
  const cm::MtuOptions options{.hosts = argv[2], .self = argc == 4 ? argv[3] : "", .provider = argv[1]};
  cm::async_check_mtu(context, options, asio::bind_cancellation_slot(stop.slot(), report));
  context.run();
  return status;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 3;
}

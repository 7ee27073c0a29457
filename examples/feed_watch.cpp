// Finds this host's first multicast port, has the doctor check it, and watches some IPv4 groups for a time.
#include <cm/checks.hpp>
#include <cm/group.hpp>

#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>
#include <iostream>

using Clock = std::chrono::steady_clock;

struct Feed {
  std::size_t datagrams = 0;
  Clock::time_point last;
  Clock::duration longest_gap{};
};

std::string first_multicast_address(const cm::InventoryResult& inventory) {
  for (const cm::PortDescription& port : inventory.ports) {
    for (const std::string& address : port.addresses) {
      if (port.active && port.multicast && address.find(':') == std::string::npos) return address;
    }
  }
  return "";
}

asio::awaitable<int> watch(asio::io_context& context, cm::Group& group, cm::JoinOptions options,
                           int seconds) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  const auto succeeded = [&](const auto& result) {
    for (const cm::Finding& finding : result.findings)
      std::cerr << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
    return !error;
  };

  const cm::InventoryOptions all_devices;
  const cm::InventoryResult inventory = co_await cm::async_take_inventory(context, all_devices, token);
  options.source = first_multicast_address(inventory);
  if (!succeeded(inventory) || options.source.empty()) {
    std::cerr << "no port with an IPv4 address is ready for multicast\n";
    co_return 1;
  }
  const cm::HostOptions question{.peer = options.groups.front(), .source = options.source};
  const cm::HostResult host = co_await cm::async_check_host(context, question, token);
  if (!succeeded(host) || !host.passed) co_return 1;
  const cm::JoinResult joined = co_await group.async_join(options, token);
  if (!succeeded(joined)) co_return 1;
  std::cout << "joined on " << joined.device << std::endl;

  asio::steady_timer end(context, std::chrono::seconds(seconds));
  end.async_wait([&group](std::error_code) { group.close(); });
  std::vector<Feed> feeds(options.groups.size());
  for (;;) {
    const cm::BorrowedBatch batch = co_await group.async_borrow(token);
    if (!succeeded(batch)) break;
    if (batch.overrun) std::cerr << "this host may have dropped datagrams\n";
    for (const cm::MessageView& message : batch.messages) {
      const std::optional<std::size_t> position = group.group_of(message);
      if (!position) continue;
      Feed& feed = feeds[*position];
      const Clock::time_point before = std::exchange(feed.last, group.arrival_of(message));
      if (feed.datagrams++ > 0) feed.longest_gap = std::max(feed.longest_gap, feed.last - before);
    }
  }
  for (std::size_t at = 0; at < feeds.size(); ++at) {
    std::cout << options.groups[at] << ": " << feeds[at].datagrams << " datagrams, longest gap "
              << std::chrono::duration<double, std::milli>(feeds[at].longest_gap).count() << " ms\n";
  }
  co_return error == asio::error::operation_aborted || error == std::errc::not_connected ? 0 : 1;
}

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "usage: feed_watch SECONDS GROUP...\n";
    return 2;
  }
  asio::io_context context;
  cm::Group group(context);
  const cm::JoinOptions options{.groups = {argv + 2, argv + argc}};
  int status = 1;
  asio::co_spawn(context, watch(context, group, options, std::stoi(argv[1])),
                 [&](const std::exception_ptr& thrown, int result) { status = thrown ? 1 : result; });
  context.run();
  return status;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

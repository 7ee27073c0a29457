// Sends COUNT numbered datagrams to a multicast group, in batches that are written straight into the send
// queue.
#include <cm/group.hpp>

#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <cstdio>
#include <iostream>

asio::awaitable<int> publish(cm::Group group, cm::JoinOptions options, std::size_t count, std::size_t size) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  const auto succeeded = [&](const auto& result) {
    for (const cm::Finding& finding : result.findings)
      std::cerr << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
    if (error) std::cerr << "failed: " << error.message() << '\n';
    return !error;
  };

  const cm::JoinResult joined = co_await group.async_join(options, token);
  if (!succeeded(joined)) co_return 1;
  std::cout << "joined on " << joined.device << ", MTU " << joined.mtu << std::endl;
  for (std::size_t sent = 0; sent < count;) {
    const cm::SendSlots slots = co_await group.async_reserve(count - sent, size, token);
    if (!succeeded(slots)) co_return 1;
    for (std::size_t at = 0; at < slots.count; ++at) {
      std::fill(slots[at].begin(), slots[at].end(), std::byte{});
      std::snprintf(reinterpret_cast<char*>(slots[at].data()), size, "message %zu", sent + at);
    }
    if (group.commit(slots.count)) sent += slots.count;
  }
  // Without this, the last datagrams could still be in the queue when the group closes.
  const cm::SendResult flushed = co_await group.async_flush(token);
  if (!succeeded(flushed)) co_return 1;
  std::cout << "sent " << count << " datagrams\n";
  co_return 0;
}

int main(int argc, char** argv) try {
  if (argc != 6) {
    std::cerr << "usage: publish cma|ip GROUP LOCAL_ADDRESS COUNT SIZE\n";
    return 2;
  }
  asio::io_context context;
  const cm::JoinOptions options{.group = argv[2],
                                .source = argv[3],
                                .provider = argv[1],
                                .wait_limit = std::chrono::seconds(5),
                                .mode = cm::JoinMode::SendOnly};
  int status = 1;
  asio::co_spawn(context, publish(cm::Group(context), options, std::stoul(argv[4]), std::stoul(argv[5])),
                 [&](const std::exception_ptr& thrown, int result) { status = thrown ? 1 : result; });
  context.run();
  return status;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

// COUNT round trips over an RC connection. Either end can meet rc_pingpong, or under scm ibv_rc_pingpong.
#include <cm/unicast.hpp>

#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <iostream>

asio::awaitable<int> play(asio::io_context& context, cm::PeerOptions options, long count) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  const auto succeeded = [&](const auto& result) {
    for (const cm::Finding& finding : result.findings)
      std::cerr << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
    if (error) std::cerr << "failed: " << error.message() << '\n';
    return !error;
  };

  const bool is_client = !options.host.empty();
  cm::RcSocket socket(context);
  cm::OpenResult opened;
  if (is_client) {
    opened = co_await socket.async_connect(options, token);
  } else {
    cm::RcListener listener(context);
    const cm::ListenResult listening = co_await listener.async_listen(options, token);
    if (!succeeded(listening)) co_return 1;
    std::cout << "listening on port " << listening.port << std::endl;
    opened = co_await socket.async_accept(listener, token);
  }
  if (!succeeded(opened)) co_return 1;
  std::cout << "connected to " << opened.peer << " on " << opened.device << std::endl;

  // The client sends first, as iWARP requires.
  const std::vector<std::byte> ball(*options.tunables.message_size);
  const auto began = std::chrono::steady_clock::now();
  for (long turn = 0; turn < 2 * count; ++turn) {
    if ((turn % 2 == 0) == is_client) {
      const cm::SendResult sent = co_await socket.async_send(ball, token);
      if (!succeeded(sent)) co_return 1;
    } else {
      const cm::BorrowedBatch batch = co_await socket.async_borrow(token);
      if (!succeeded(batch)) co_return 1;
    }
  }
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - began;
  if (!is_client) {
    // A client may hang up on its last reply before it has acknowledged that.
    const cm::SendResult flushed = co_await socket.async_flush(token);
    if (error != std::errc::broken_pipe && !succeeded(flushed)) co_return 1;
  }
  std::cout << count << " round trips, " << took.count() / static_cast<double>(count) << " us each\n";
  co_return 0;
}

int main(int argc, char** argv) try {
  if ((argc != 4 && argc != 5) || std::atol(argv[2]) < 1 || std::atoi(argv[3]) < 1) {
    std::cerr << "usage: ping_pong cma|scm COUNT SIZE [SERVER]\n";
    return 2;
  }
  const cm::PeerOptions options{.host = argc == 5 ? argv[4] : "",
                                .provider = argv[1],
                                .wait_limit = std::chrono::seconds(60),
                                .patience = std::chrono::seconds(10),
                                .tunables = {.message_size = std::atoi(argv[3]), .send_depth = 4}};
  asio::io_context context;
  int status = 1;
  asio::co_spawn(context, play(context, options, std::atol(argv[2])),
                 [&](const std::exception_ptr& thrown, int result) { status = thrown ? 1 : result; });
  context.run();
  return status;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

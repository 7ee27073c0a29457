// A UD server that echoes every datagram of every client, and a client for it. Either can meet udaddy.
#include <cm/unicast.hpp>

#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <iostream>

template <class Result>
bool succeeded(const Result& result, const std::error_code& error) {
  for (const cm::Finding& finding : result.findings)
    std::cerr << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
  return !error;
}

// UD does not say when a client has left, so this ends when a receive times out.
asio::awaitable<void> echo(cm::UdSocket socket) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  for (;;) {
    const cm::BorrowedBatch batch = co_await socket.async_borrow(token);
    if (!succeeded(batch, error)) co_return;
    for (const cm::MessageView& message : batch.messages) {
      const cm::SendResult sent = co_await socket.async_send(message.bytes, socket.sender_of(message), token);
      succeeded(sent, error);
    }
  }
}

asio::awaitable<std::error_code> serve(asio::io_context& context, cm::PeerOptions options) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  cm::UdListener listener(context);
  const cm::ListenResult listening = co_await listener.async_listen(options, token);
  if (succeeded(listening, error)) std::cout << "listening on port " << listening.port << std::endl;
  while (!error || error == std::errc::timed_out || error == std::errc::connection_aborted) {
    cm::UdSocket socket(context);
    const cm::OpenResult accepted = co_await socket.async_accept(listener, token);
    if (!succeeded(accepted, error)) continue;
    std::cout << "serving " << accepted.peer << std::endl;
    asio::co_spawn(context, echo(std::move(socket)), asio::detached);
  }
  co_return error;
}

// It sends all before it receives, because udaddy's server answers only then.
asio::awaitable<std::error_code> call(cm::UdSocket socket, cm::PeerOptions options, long count, long size) {
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  const cm::OpenResult opened = co_await socket.async_connect(options, token);
  if (!succeeded(opened, error)) co_return error;
  const std::string text(size, 'e');
  for (long at = 0; at < count; ++at) {
    const cm::SendResult sent = co_await socket.async_send(std::as_bytes(std::span(text)), token);
    if (!succeeded(sent, error)) co_return error;
  }
  std::size_t replies = 0;
  while (!error && std::cmp_less(replies, count)) {
    const cm::Batch batch = co_await socket.async_receive(token);
    if (succeeded(batch, error)) replies += batch.datagrams.size();
  }
  std::cout << replies << " of " << count << " replies from " << opened.peer << '\n';
  co_return error;
}

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 5) {
    std::cerr << "usage: ud_echo cma|scm|ip [SERVER COUNT SIZE]\n";
    return 2;
  }
  const std::chrono::seconds limit(10);
  const cm::PeerOptions options{
      .host = argc == 5 ? argv[2] : "", .provider = argv[1], .wait_limit = limit, .patience = limit};
  asio::io_context context;
  std::error_code error;
  auto work = argc == 2 ? serve(context, options)
                        : call(cm::UdSocket(context), options, std::stol(argv[3]), std::stol(argv[4]));
  asio::co_spawn(context, std::move(work), [&](const std::exception_ptr& thrown, std::error_code result) {
    if (thrown) std::rethrow_exception(thrown);
    error = result;
  });
  context.run();
  if (error) throw std::system_error(error, "failed");
  return 0;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

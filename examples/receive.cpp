// Joins a multicast group and prints the next COUNT datagrams, in a coroutine.
#include <cm/group.hpp>

#include <asio/co_spawn.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <cstdlib>
#include <iostream>

asio::awaitable<int> receive(cm::Group group, cm::JoinOptions options, long count) {
  // A plain use_awaitable would throw on an error, and lose the findings that explain it.
  std::error_code error;
  auto token = asio::redirect_error(asio::use_awaitable, error);
  const auto print = [](const std::vector<cm::Finding>& findings) {
    for (const cm::Finding& finding : findings)
      std::cerr << finding.cause << ": " << finding.message << ' ' << finding.fix << '\n';
  };

  const cm::JoinResult joined = co_await group.async_join(options, token);
  print(joined.findings);
  if (!error) std::cout << "joined on " << joined.device << ", MTU " << joined.mtu << std::endl;
  while (!error && count > 0) {
    const cm::Batch batch = co_await group.async_receive(token);
    print(batch.findings);
    for (const cm::Datagram& datagram : batch.datagrams) {
      if (count-- > 0) std::cout << datagram.bytes.size() << " bytes from " << datagram.sender << std::endl;
    }
  }
  co_return error ? 1 : 0;
}

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: receive cma|ip GROUP LOCAL_ADDRESS COUNT\n";
    return 2;
  }
  asio::io_context context;
  const cm::JoinOptions options{.group = argv[2], .source = argv[3], .provider = argv[1]};
  int status = 1;
  asio::co_spawn(context, receive(cm::Group(context), options, std::atol(argv[4])),
                 [&](const std::exception_ptr& thrown, int result) { status = thrown ? 1 : result; });
  context.run();
  return status;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

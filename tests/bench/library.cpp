// The public library, and nothing else of libcm, at the work that the tools are measured on.
//
//   library COUNT SIZE STYLE           as bench_datapath does, on the verbs double that is preloaded
//   library publish|subscribe ADDRESS  64-byte multicast for 3 s; the subscriber prints its rate
//   library echo|ping wait|poll [HOST] 2,000 UD round trips; the client prints the median in microseconds
#include <sched.h>
#include <unistd.h>
#include <cm/group.hpp>
#include <cm/unicast.hpp>

#include <algorithm>
#include <asio/co_spawn.hpp>
#include <asio/use_awaitable.hpp>
#include <cstring>
#include <future>
#include <iostream>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using asio::use_awaitable;

constexpr std::size_t small = 64;
constexpr std::size_t round_trips = 2000;

enum class Style {
  Eager,    ///< It awaits only when it must, and for every 64th batch, so that the context has a turn.
  Batches,  ///< It awaits each batch.
  Singly,   ///< It awaits each message.
};

bool tries_first(Style style, std::uint64_t batch) {
  return style == Style::Eager && batch % 64 != 0;
}

void run(asio::io_context& context, asio::awaitable<void> work) {
  asio::co_spawn(context, std::move(work), [&](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
    context.stop();
  });
  context.restart();
  context.run();
}

// Callgrind counts what is below this function.
[[gnu::noinline]] void measured(asio::io_context& context, asio::awaitable<void> work) {
  run(context, std::move(work));
}

asio::awaitable<void> join(cm::Group& group, std::string source, cm::JoinMode mode, std::uint32_t size,
                           std::uint32_t depth, std::uint32_t batch = 32) {
  const cm::JoinOptions options{.group = "239.1.1.1",
                                .source = std::move(source),
                                .queue_depth = depth,
                                .timeout = 60s,
                                .mode = mode,
                                .tunables = {.message_size = size, .batch = batch}};
  co_await group.async_join(options, use_awaitable);
}

// Each message carries its number, which the subscriber checks.
void write_numbers(const cm::SendSlots& slots, std::uint64_t number) {
  for (std::size_t at = 0; at < slots.count; ++at, ++number)
    std::memcpy(slots[at].data(), &number, sizeof number);
}

asio::awaitable<void> publish(cm::Group& group, Style style, std::uint64_t first, std::uint64_t count,
                              std::size_t size, Clock::time_point end = Clock::time_point::max()) {
  for (std::uint64_t sent = 0, batch = 0; sent < count && Clock::now() < end; ++batch) {
    cm::SendSlots slots = tries_first(style, batch) ? group.try_reserve(count - sent, size) : cm::SendSlots();
    if (slots.count == 0) slots = co_await group.async_reserve(count - sent, size, use_awaitable);
    write_numbers(slots, first + sent);
    if (!group.commit(slots.count)) throw std::runtime_error("the queue broke");
    sent += slots.count;
  }
  co_await group.async_flush(use_awaitable);
}

asio::awaitable<void> publish_singly(cm::Group& group, std::uint64_t count, std::size_t size) {
  std::vector<std::byte> bytes(size);
  for (std::uint64_t number = 0; number < count; ++number) {
    std::memcpy(bytes.data(), &number, sizeof number);
    co_await group.async_send(bytes, use_awaitable);
  }
}

std::uint64_t number_of(const cm::MessageView& message) {
  std::uint64_t number = 0;
  std::memcpy(&number, message.bytes.data(), sizeof number);
  return number;
}

void check_numbers(const cm::BorrowedBatch& batch, std::uint64_t number) {
  for (const cm::MessageView& message : batch.messages) {
    if (number_of(message) != number++) throw std::runtime_error("a message is missing");
  }
}

asio::awaitable<void> receive_in_order(cm::Group& group, Style style, std::uint64_t count) {
  for (std::uint64_t next = 0, batches = 0; next < count; ++batches) {
    cm::BorrowedBatch batch = tries_first(style, batches) ? group.try_borrow() : cm::BorrowedBatch();
    if (batch.messages.empty()) batch = co_await group.async_borrow(use_awaitable);
    check_numbers(batch, next);
    next += batch.messages.size();
  }
}

// The receiver is the second thread. It starts once all has been sent, so that every run is batched alike.
void count_instructions(std::uint64_t count, std::uint32_t size, Style style) {
  const bool singly = style == Style::Singly;
  asio::io_context sending;
  asio::io_context receiving;
  cm::Group sender(sending);
  cm::Group receiver(receiving);
  run(receiving, join(receiver, "127.0.0.2", cm::JoinMode::Receive, size, 32000, singly ? 1 : 32));
  run(sending, join(sender, "127.0.0.1", cm::JoinMode::SendOnly, size, 1));
  measured(sending, singly ? publish_singly(sender, count, size) : publish(sender, style, 0, count, size));
  std::async(std::launch::async, [&] {
    measured(receiving, receive_in_order(receiver, style, count));
  }).get();
}

// Numbers from here on end a timed run.
constexpr std::uint64_t after_the_end = 1ULL << 62;

asio::awaitable<void> publish_for_a_time(cm::Group& group) {
  co_await publish(group, Style::Eager, 0, after_the_end, small, Clock::now() + 3s);
  for (int repeat = 0; repeat < 5; ++repeat) {
    usleep(200'000);
    co_await publish(group, Style::Eager, after_the_end, 1, small);
  }
}

asio::awaitable<void> print_rate(cm::Group& group) {
  std::cout << "joined" << std::endl;
  std::uint64_t received = 0;
  std::optional<Clock::time_point> first;
  for (Clock::time_point last;;) {
    const cm::BorrowedBatch batch = co_await group.async_borrow(use_awaitable);
    const auto count = std::ranges::count_if(
        batch.messages, [](const cm::MessageView& message) { return number_of(message) < after_the_end; });
    if (count > 0) last = group.arrival_of(batch.messages.front());
    if (!first) first = last;
    received += count;
    if (std::cmp_equal(count, batch.messages.size())) continue;
    std::cout << static_cast<double>(received) / std::chrono::duration<double>(last - *first).count() << '\n';
    co_return;
  }
}

// A soft device delivers on this same processor, so a loop that polls must give way to it.
void poll_for_a_message(cm::UdSocket& socket) {
  const Clock::time_point end = Clock::now() + 20s;
  for (unsigned tries = 1; socket.try_borrow().messages.empty(); ++tries) {
    if (tries % 1024 == 0 && Clock::now() > end) throw std::runtime_error("a datagram was lost");
    sched_yield();
  }
}

asio::awaitable<void> rally(asio::io_context& context, bool polls, std::string host) {
  const bool is_client = !host.empty();
  const cm::PeerOptions options{
      .host = std::move(host), .wait_limit = 20s, .tunables = {.message_size = small}};
  cm::UdListener listener(context);
  cm::UdSocket socket(context);
  if (is_client) {
    co_await socket.async_connect(options, use_awaitable);
  } else {
    const cm::ListenResult listening = co_await listener.async_listen(options, use_awaitable);
    std::cout << "listening on port " << listening.port << std::endl;
    co_await socket.async_accept(listener, use_awaitable);
  }
  const std::array<std::byte, small> ball{};
  std::vector<Clock::time_point> times;
  times.reserve(round_trips + 1);
  times.push_back(Clock::now());
  for (std::size_t turn = 0; turn < 2 * round_trips; ++turn) {
    const bool sends = (turn % 2 == 0) == is_client;
    if (sends && polls) {
      const cm::SendSlots slots = socket.try_reserve(1, small);
      if (slots.count > 0) std::ranges::copy(ball, slots[0].begin());
      if (!socket.commit(1)) throw std::runtime_error("the send queue is full");
    } else if (sends) {
      co_await socket.async_send(ball, use_awaitable);
    } else if (polls) {
      poll_for_a_message(socket);
    } else {
      co_await socket.async_borrow(use_awaitable);
    }
    if (is_client && !sends) times.push_back(Clock::now());
  }
  co_await socket.async_flush(use_awaitable);
  if (!is_client) co_return;
  std::vector<double> trips(round_trips);
  for (std::size_t at = 0; at < round_trips; ++at)
    trips[at] = std::chrono::duration<double, std::micro>(times[at + 1] - times[at]).count();
  std::ranges::sort(trips);
  std::cout << trips[round_trips / 2] << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) return 2;
  const std::string work = argv[1];
  asio::io_context context;
  if (work == "echo" || work == "ping") {
    run(context, rally(context, argv[2] == std::string("poll"), argc > 3 ? argv[3] : ""));
  } else if (work == "publish" || work == "subscribe") {
    const bool sends = work == "publish";
    cm::Group group(context);
    run(context, join(group, argv[2], sends ? cm::JoinMode::SendOnly : cm::JoinMode::Receive, small, 4096));
    run(context, sends ? publish_for_a_time(group) : print_rate(group));
  } else {
    const std::string style = argc > 3 ? argv[3] : "";
    count_instructions(std::stoull(work), static_cast<std::uint32_t>(std::stoul(argv[2])),
                       style == "singly"    ? Style::Singly
                       : style == "batches" ? Style::Batches
                                            : Style::Eager);
  }
  return 0;
} catch (const std::exception& thrown) {
  std::cerr << thrown.what() << '\n';
  return 1;
}

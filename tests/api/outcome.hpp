// What an operation of the public API completed with.
#pragma once

#include <asio/bind_cancellation_slot.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/error.hpp>
#include <asio/io_context.hpp>

#include "provider/providers.hpp"
#include "providers/bench.hpp"

namespace cm::bench {

inline const std::error_code aborted = asio::error::operation_aborted;
inline const std::error_code success;
inline const std::error_code timed_out = make_error_code(std::errc::timed_out);

inline std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// One type for each result, so that the operations are compiled once.
template <class Result>
using Handler =
    asio::cancellation_slot_binder<std::function<void(std::error_code, Result)>, asio::cancellation_slot>;

template <class Result>
struct Completed {
  Handler<Result> handler() { return handler_for<Result>(); }
  /// Of another operation's result, it keeps the findings.
  template <class Other>
  Handler<Other> handler_for() {
    return {signal->slot(), [this](std::error_code given_error, Other given_result) {
              EXPECT_FALSE(error) << "completed twice";
              error = given_error;
              if constexpr (std::is_same_v<Other, Result>) {
                result = std::move(given_result);
              } else {
                result.findings = std::move(given_result.findings);
              }
            }};
  }
  /// Runs the context until the handler has been called.
  std::error_code await(asio::io_context& context) {
    context.restart();
    while (!error && context.run_one_for(30s) > 0) {
    }
    EXPECT_TRUE(error) << "it did not complete";
    return error.value();
  }

  std::optional<std::error_code> error;
  Result result;
  std::unique_ptr<asio::cancellation_signal> signal = std::make_unique<asio::cancellation_signal>();
};

}  // namespace cm::bench

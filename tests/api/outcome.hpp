// What an operation of the public API completed with.
#pragma once

#include <asio/error.hpp>
#include <asio/io_context.hpp>

#include "providers/bench.hpp"

namespace cm::bench {

inline const std::error_code aborted = asio::error::operation_aborted;
inline const std::error_code success;

template <class Result>
struct Completed {
  auto handler() {
    return [this](std::error_code given_error, Result given_result) {
      EXPECT_FALSE(error) << "completed twice";
      error = given_error;
      result = std::move(given_result);
    };
  }
  /// Runs the context until the handler has been called.
  std::error_code await(asio::io_context& context) {
    context.restart();
    while (!error && context.run_one_for(30s) > 0) {
    }
    return error.value();
  }

  std::optional<std::error_code> error;
  Result result;
};

}  // namespace cm::bench

// The secret that a cluster's hosts share, and the seal that it puts on their control connections.
#pragma once

#include <array>

#include "mesh/control/connection.hpp"

namespace cm {

class Secret {
 public:
  static constexpr std::size_t fewest_bytes = 16;

  /// The empty secret, which anyone has.
  Secret();
  /// A file's text. What an editor puts around it does not count. Throws `bad_argument` if it is too short.
  Secret(std::string_view text, std::string_view file_name);

  static control::Challenge new_challenge();
  /// Both challenges go into its keys, so no frame of another connection or direction passes.
  std::unique_ptr<FrameSeal> seal_for(const control::Challenge& own, const control::Challenge& peers,
                                      bool leads) const;

 private:
  std::array<unsigned char, 32> key_{};
};

}  // namespace cm

#include "watch/secret.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <fmt/ranges.h>
#include "core/bytes.hpp"

namespace cm {
namespace {

using Digest = std::array<unsigned char, FrameSeal::tag_size>;

// Keyed BLAKE2b. Each part goes with its length, so that no two lists of parts are alike.
Digest keyed_hash(const Digest& key, std::initializer_list<std::string_view> parts) {
  if (sodium_init() < 0)
    fail(error(cause::system_error, "libsodium could not start.", "Check its installation."));
  crypto_generichash_state state;
  crypto_generichash_init(&state, key.data(), key.size(), FrameSeal::tag_size);
  for (const std::string_view part : parts) {
    std::array<unsigned char, sizeof(std::uint64_t)> length{};
    store(length.data(), std::uint64_t{part.size()});
    crypto_generichash_update(&state, length.data(), length.size());
    crypto_generichash_update(&state, reinterpret_cast<const unsigned char*>(part.data()), part.size());
  }
  Digest digest;
  crypto_generichash_final(&state, digest.data(), digest.size());
  return digest;
}

class SodiumSeal final : public FrameSeal {
 public:
  SodiumSeal(const Digest& sending, const Digest& receiving) : sending_(sending), receiving_(receiving) {}

  std::string tag_to_send(std::string_view text) override {
    const Digest tag = keyed_hash(sending_, {std::to_string(sent_++), text});
    return {tag.begin(), tag.end()};
  }

  bool accepts(std::string_view text, std::string_view tag) override {
    const Digest right = keyed_hash(receiving_, {std::to_string(received_++), text});
    return tag.size() == right.size() && sodium_memcmp(tag.data(), right.data(), right.size()) == 0;
  }

 private:
  const Digest sending_;
  const Digest receiving_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

}  // namespace

Secret::Secret() : key_(keyed_hash({}, {""})) {}

Secret::Secret(std::string_view text, std::string_view file_name) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string bytes(text);
  std::erase_if(bytes, [](unsigned char letter) { return std::isspace(letter) != 0; });
  if (bytes.size() < fewest_bytes) {
    fail(error(
        cause::bad_argument,
        fmt::format("The secret in {} has {} bytes, and needs {}.", file_name, bytes.size(), fewest_bytes),
        "Make one with `head -c 32 /dev/urandom | base64`, and copy it to every host."));
  }
  key_ = keyed_hash({}, {bytes});
}

control::Challenge Secret::new_challenge() {
  Digest nonce{};
  randombytes_buf(nonce.data(), nonce.size());
  return {fmt::format("{:02x}", fmt::join(nonce, ""))};
}

std::unique_ptr<FrameSeal> Secret::seal_for(const control::Challenge& own, const control::Challenge& peers,
                                            bool leads) const {
  const auto key_of = [&](bool of_leader) {
    return keyed_hash(key_, {of_leader ? "leader" : "member", leads ? own.nonce : peers.nonce,
                             leads ? peers.nonce : own.nonce});
  };
  return std::make_unique<SodiumSeal>(key_of(leads), key_of(!leads));
}

}  // namespace cm

// The mesh's control messages.
#include "fuzz.hpp"
#include "mesh/control/messages.hpp"

void cm::fuzz::check(std::string_view input) {
  const std::optional<control::Message> message = control::decode(input);
  if (!message) return;
  const std::string text = control::encode(*message);
  const std::optional<control::Message> again = control::decode(text);
  require(again && control::encode(*again) == text, "it survives a round trip");
  const auto* pass = std::get_if<control::Pass>(&*message);
  if (pass == nullptr) return;
  for (const control::Share& share : pass->shares) {
    const Ranges ranges = IndexSet::from_ranges(share.to, 200).ranges();
    require(ranges.empty() || ranges.back() <= 200, "no range reaches past the roster");
  }
}

// A feed's packets, as the A and B copies get them. The first byte picks the format. Each packet follows a
// byte with its size in the low five bits; the rest say which copy misses it, and whether a pause came
// before.
#include "fuzz.hpp"
#include "traffic/feed_copies.hpp"

void cm::fuzz::check(std::string_view input) {
  if (const auto named = unless_refused([&] { return parse_feed_format(input); }))
    require(parse_feed_format(named->text()) == *named, "a format can be written and read again");
  if (input.empty()) return;
  constexpr const char* formats[] = {"rtp", "0:1", "0:2", "1:3:le", "0:4", "2:8"};
  const FeedFormat format =
      parse_feed_format(formats[static_cast<unsigned char>(input[0]) % std::size(formats)]);
  FeedSequence copies[] = {{format, true}, {format, true}};
  std::uint64_t numbered[2] = {};
  TimePoint now;
  for (input.remove_prefix(1); !input.empty();) {
    const unsigned lead = static_cast<unsigned char>(input[0]);
    const std::string_view bytes = input.substr(1, lead & 31);
    input.remove_prefix(1 + bytes.size());
    now += (lead & 128) != 0 ? Duration(700ms) : 1us;
    // A copy of its own, so that a sanitizer sees any read beyond it.
    const std::vector<char> packet(bytes.begin(), bytes.end());
    const FeedHeader header = read_feed_header(format, std::as_bytes(std::span(packet)));
    if (header.kind != FeedHeader::Kind::Numbered) continue;
    require(header.number <= format.mask(), "a number fits its field");
    for (const unsigned copy : {0U, 1U}) {
      if ((lead & 32U << copy) != 0) continue;
      ++numbered[copy];
      copies[copy].take(header.ssrc + static_cast<std::uint32_t>(bytes.size() / 16),
                        {header.number, now, bytes.size() == 15});
    }
  }
  const FeedSequence::Summary summaries[] = {copies[0].summary(), copies[1].summary()};
  for (const unsigned copy : {0U, 1U}) {
    const NumberCounts& counts = summaries[copy].counts;
    require(counts.received + counts.duplicated + counts.garbled == numbered[copy],
            "each packet is counted once");
    require(counts.lost <= numbered[copy] << 33 && counts.lost_in_receiver <= counts.lost,
            "loss does not wrap round");
  }
  const FeedPair pair = compare_copies(summaries[0], summaries[1], format.mask()).pair;
  require(pair.lost_both <= pair.lost_a + pair.lost_b && pair.lost_both <= pair.sent,
          "both lose only what one does");
}

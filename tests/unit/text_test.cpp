#include "base/text.h"

#include "base/units.h"
#include "cli/progress.h"
#include "formats/json.h"
#include "support/catch.h"

namespace dragon::test {

TEST_CASE("sizes are powers of 1024, in either case") {
  REQUIRE(parse_size("4096").value() == 4096);
  REQUIRE(parse_size("4k").value() == 4096);
  REQUIRE(parse_size("16MB").value() == 16 << 20);
  REQUIRE(parse_size("1.5GiB").value() == u64{3} << 29);
  for (const char* text :
       {"", "K", "-1", "1.5", "1.1.1K", "4 K", "4Q", "1e3", "0x10", "99999999P", "."}) {
    CAPTURE(text);
    REQUIRE(!parse_size(text));
  }
  REQUIRE(format_size(16384) == "16K");
  REQUIRE(format_size(1000) == "1000");
}

TEST_CASE("only well-formed UTF-8 counts as UTF-8") {
  REQUIRE(is_utf8("caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x90\x89"));
  for (const char* text :
       {"\xff", "\xc3", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\x80"}) {
    REQUIRE(!is_utf8(text));
  }
}

TEST_CASE("terminal control characters and invalid UTF-8 are escaped") {
  REQUIRE(escape_controls("a\x1b[2J\n\x7f\xc2\x9b\xff\xc3\xa9") ==
          "a\\x1b[2J\\n\\x7f\\xc2\\x9b\\xff\xc3\xa9");
}

TEST_CASE("progress gives bytes, rate and time left, and says when the total may still grow") {
  using namespace std::chrono_literals;
  const Clock::time_point start;
  ProgressMeter meter(start);
  REQUIRE(meter.describe({2000000000, 5000000000, false, 1}, start + 1s) ==
          "2.00 GB of at least 5.00 GB, 1 file, 2.00 GB/s, ETA over 0:02");
  REQUIRE(meter.describe({4000000000, 8000000000000, true, 12}, start + 2s) ==
          "4.00 GB of 8.00 TB (0%), 12 files, 2.00 GB/s, ETA 1:06:38");
  REQUIRE(meter.describe({6000000000, 6000000000, false, 12}, start + 3s) ==
          "6.00 GB, 12 files, 2.00 GB/s");
}

TEST_CASE("the time that the JSON library takes for a listing's line", "[.][json]") {
  constexpr u64 kLines = 1'000'000;
  const std::string digest(32, 'a');
  std::string line;
  const Clock::time_point start = Clock::now();
  for (u64 offset = 0; offset < kLines; ++offset) {
    Json chunk = Json::object().add("type", "chunk").add("xxh128", digest).add("offset", offset);
    line = chunk.add("length", u64{4096}).add_path("big").text();
  }
  WARN(Seconds(Clock::now() - start).count() / kLines * 1e9 << " ns for each line");
  REQUIRE(line.ends_with(R"("offset":999999,"length":4096,"path":"big"})"));
}

}  // namespace dragon::test

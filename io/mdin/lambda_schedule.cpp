// Checks each line of lambda.sch.
#include "io/mdin/lambda_schedule.h"

#include <algorithm>

#include "io/common/error.h"
#include "io/common/text.h"

namespace mdgpu::io {

bool restraints_grow(std::string_view text, const std::string& path) {
  const std::string plain = with_plain_blanks(text);
  text = plain;
  bool grow = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view written = without_comment(take_line(text));
    std::string line = lower_case(written);
    std::ranges::replace(line, ',', ' ');
    const std::vector<std::string_view> words = split_words(line);
    if (words.empty()) continue;
    const std::string where = fmt::format("{}:{}", path, number);
    if (words.size() != 5 || !parse_real(words[3]) || !parse_real(words[4]) ||
        !is_one_of(words[0], "typegen typebat typerestba typeelerec typeelecc typeelesc typevdw") ||
        !is_one_of(words[2], "complementary symmetric"))
      throw Error(where,
                  "'{}' is no schedule; write one as in TypeVDW, smooth_step2, complementary, 0.0, 1.0",
                  printable(written));
    // For this function over the whole range, both kinds of match give the same weights.
    const auto spans = [&](double start, double end) {
      return words[1] == "smooth_step2" && parse_real(words[3]) == start && parse_real(words[4]) == end;
    };
    if (words[0] == "typerestba") grow = spans(1, 0);
    if (!spans(0, 1) && !(words[0] == "typerestba" && grow))
      throw Error(where,
                  "'{}' asks for a schedule that is not built yet; use smooth_step2 from 0.0 to 1.0, or for "
                  "TypeRestBA from 1.0 to 0.0",
                  printable(written));
  }
  return grow;
}

}  // namespace mdgpu::io

// Makes docs/keywords.md from the table of keywords, and checks that the stored page is current.
#include <fmt/ranges.h>

#include <map>
#include <utility>

#include "io/common/text.h"
#include "io/files/files.h"
#include "io/mdin/keywords.h"
#include "tests/io/support.h"

namespace mdgpu::io {
namespace {

// Markdown rows for the keywords of one kind. Neighbours that differ only in name share a row.
template <typename Describe>
std::string rows_of(Support support, const Describe& describe) {
  std::string text, names;
  const std::span<const Keyword> all = keywords();
  for (auto keyword = all.begin(); keyword != all.end(); ++keyword) {
    if (keyword->support != support) continue;
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", keyword->name);
    const auto next = keyword + 1;
    if (next != all.end() && next->support == support && next->meaning == keyword->meaning) continue;
    text +=
        fmt::format("| {} | &{} | {} |\n", std::exchange(names, ""), keyword->namelist, describe(*keyword));
  }
  return text;
}

std::string idle_rows() {
  std::map<std::string_view, std::vector<std::string_view>> names_by_reason;
  for (const Keyword& keyword : keywords()) {
    for (const Idle& idle : keyword.idle) names_by_reason[idle.reason].push_back(keyword.name);
  }
  std::string text;
  for (const auto& [reason, names] : names_by_reason)
    text += fmt::format("| `{}` | {} |\n", fmt::join(names, "`, `"), reason);
  return text;
}

std::string namelist_rows() {
  std::string text;
  for (const auto& [names, parent, feature] : other_namelists()) {
    text += fmt::format(
        "| `&{}` | {} |\n", fmt::join(split_words(names), "`, `&"),
        parent.empty() ? fmt::format("Refused: {}", feature) : fmt::format("Ignored under `{}=0`", parent));
  }
  return text;
}

std::string wt_rows() {
  std::string text;
  for (const auto& [type, meaning] : wt_types) text += fmt::format("| `{}` | {} |\n", type, meaning);
  return text;
}

std::string listed(std::string_view words) {
  return fmt::format("`{}`", fmt::join(split_words(words), "`, `"));
}

std::string keyword_reference() {
  const std::string built = rows_of(Support::built, [](const Keyword& keyword) {
    const std::string meaning = fmt::format(
        "{}{}", keyword.meaning, keyword.parent.empty() ? "" : fmt::format(" Needs `{}`.", keyword.parent));
    if (keyword.is_text()) return fmt::format("text | `'{}'` | | {}", keyword.fallback_text, meaning);
    if (keyword.is_list()) return fmt::format("reals | | {} | {}", keyword.range.describe(), meaning);
    return fmt::format("{} | {} | {} | {}", keyword.is_integer() ? "integer" : "real",
                       keyword.name == "ntwr" ? "all steps" : format_number(keyword.fallback),
                       keyword.range.describe(), meaning);
  });
  std::string unbuilt_values;
  for (const Keyword& keyword : keywords()) {
    for (const auto& [values, feature] : keyword.unbuilt) {
      unbuilt_values += fmt::format("| `{}` | {} | {} |\n", keyword.name, values.describe(), feature);
    }
  }
  const std::string off_only = rows_of(Support::off_only, [](const Keyword& keyword) {
    return fmt::format("{} | {}", keyword.range.describe(), keyword.meaning);
  });
  const std::string dependent =
      rows_of(Support::dependent, [](const Keyword& keyword) { return fmt::format("`{}`", keyword.parent); });
  const std::string ignored =
      rows_of(Support::ignored, [](const Keyword& keyword) { return keyword.meaning; });
  const std::string absent = rows_of(Support::absent, [](const Keyword& keyword) { return keyword.meaning; });
  return fmt::format(R"(# mdin keywords

<!-- Made from io/mdin/keywords.cpp. To renew it, run: build/io_tests "[renew-keywords]" -->

A keyword that is not on this page is refused, as is a value that asks for something mdgpu lacks.
A value that the run does not use is [not checked](#not-checked-where-unused).
Defaults are those of pmemd.cuda. An mdin may be up to 16 MiB.

## Built

| Keyword | Namelist | Type | Default | Range | Meaning |
|---|---|---|---|---|---|
{}
## Values that are not built yet

| Keyword | Refused | Asks for |
|---|---|---|
{}
## Keywords that are not built yet

| Keywords | Namelist | Ask for |
|---|---|---|
{}
## Accepted only when off

| Keywords | Namelist | Accepted | Any other value asks for |
|---|---|---|---|
{}
## Ignored while their switch is off

| Keywords | Namelist | Switch |
|---|---|---|
{}
## Ignored at any value

| Keywords | Namelist | Why |
|---|---|---|
{}
## Not checked where unused

For example, `barostat=0` is accepted in a run at constant volume, with a warning.

| Keywords | Any number is accepted if |
|---|---|
{}
## `&wt` and `&rst`

Both need `nmropt=1`; [protocols.md](protocols.md#restraints) has examples.

| `&wt type` | Sets |
|---|---|
{}
A `&wt` card takes {}.

An `&rst` record takes {}.

## Other namelists

Apart from those two, `&pmd` and `&colvar`, these belong to features that are not built.

| Namelists | Treatment |
|---|---|
{})",
                     built, unbuilt_values, absent, off_only, dependent, ignored, idle_rows(), wt_rows(),
                     listed(wt_keywords), listed(rst_keywords), namelist_rows());
}

TEST_CASE("docs/keywords.md is current") {
  INFO("Renew it with: io_tests \"[renew-keywords]\"");
  CHECK((read_file(MDGPU_KEYWORD_PAGE) == keyword_reference()));
}

TEST_CASE("renew docs/keywords.md", "[.][renew-keywords]") {
  replace_file(MDGPU_KEYWORD_PAGE, keyword_reference());
}

}  // namespace
}  // namespace mdgpu::io

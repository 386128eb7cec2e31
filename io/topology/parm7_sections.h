// The syntax of a parm7 file: named sections of fixed-width fields. Their meaning is left to parm7.cpp.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mdgpu::io {

// It refers to the text, which must outlive it. Failures throw Error, naming the line and section.
class Parm7Sections {
 public:
  static constexpr std::int64_t any_count = -1;

  Parm7Sections(std::string_view text, std::string path);

  // The old format has no labels, so its reader must name each section, in the order of the file. A section
  // of no values is one blank line. The name and format must outlive this object.
  bool is_unlabelled() const { return unlabelled_line_ > 0; }
  void label_next(std::string_view name, std::string_view format, std::int64_t count);

  bool has(std::string_view name) const { return sections_.contains(name); }
  bool has_any_starting(std::string_view prefix) const;

  // Each requires exactly `count` values.
  std::vector<int> integers(std::string_view name, std::int64_t count) const;
  std::vector<double> reals(std::string_view name, std::int64_t count) const;
  std::vector<std::string> names(std::string_view name, std::int64_t count) const;
  std::string_view first_line(std::string_view name) const;

  // These return `file:line` for the value at `index` in a section, and for the section's %FLAG.
  std::string where(std::string_view name, std::int64_t index) const;
  std::string where(std::string_view name) const;

 private:
  struct Section {
    int flag_line = 0;
    int data_line = 0;
    std::string_view format;
    std::string_view data;
  };
  struct Layout {
    std::size_t per_line;
    std::size_t width;
  };

  const Section& find(std::string_view name) const;
  Layout layout(std::string_view name) const;
  template <typename Value, typename Parse>
  std::vector<Value> values(std::string_view name, std::int64_t count, const Parse& parse) const;

  std::string path_;
  std::string_view unlabelled_;
  int unlabelled_line_ = 0;
  std::map<std::string, Section, std::less<>> sections_;
};

}  // namespace mdgpu::io

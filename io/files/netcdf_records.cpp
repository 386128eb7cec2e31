// Walks the header of the NetCDF classic format: dimensions, attributes and variables, each a tagged list.
#include "io/files/netcdf_records.h"

namespace mdgpu::io {
namespace {

// Reads the header field by field. After a failure it returns zeros, and every list is empty.
class Cursor {
 public:
  // CDF-5 has counts of eight bytes, and more types.
  Cursor(std::string_view bytes, bool wide) : rest_(bytes), wide_(wide) {}

  bool failed() const { return failed_; }

  bool require(bool valid) {
    failed_ |= !valid;
    if (failed_) rest_ = {};
    return !failed_;
  }

  // Everything is padded to four bytes.
  std::string_view bytes(std::size_t count, std::size_t each = 1) {
    if (!require(count <= rest_.size() && (count * each + 3) / 4 * 4 <= rest_.size())) return {};
    const std::string_view taken = rest_.substr(0, count * each);
    rest_.remove_prefix((taken.size() + 3) / 4 * 4);
    return taken;
  }

  std::int64_t number(std::size_t width) {
    std::uint64_t value = 0;
    for (const unsigned char byte : bytes(width)) value = value << 8 | byte;
    return require(value <= INT64_MAX) ? static_cast<std::int64_t>(value) : 0;
  }

  std::int64_t count() { return number(wide_ ? 8 : 4); }

  std::string_view name() {
    constexpr std::int64_t longest = 256;  // The library copies names into buffers of this size.
    const std::int64_t length = count();
    require(length <= longest);
    return bytes(length);
  }

  std::int64_t type() {
    const std::int64_t code = number(4);
    return require(code >= 1 && code <= (wide_ ? 11 : 6)) ? code : 0;
  }

  static std::size_t size_of(std::int64_t type) {
    constexpr std::size_t sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    return sizes[type];
  }

  template <typename Read>
  void repeat(const Read& read) {
    for (std::int64_t left = count(); left > 0 && !failed_; --left) read();
  }

  template <typename Read>
  void list(const Read& read) {
    number(4);  // The tag
    repeat(read);
  }

  std::string_view scale_factor_among_attributes() {
    std::string_view found;
    list([&] {
      const bool wanted = name() == "scale_factor";
      const std::size_t size = size_of(type());
      const std::string_view value = bytes(count(), size);
      if (wanted) found = value;
    });
    return found;
  }

 private:
  std::string_view rest_;
  bool wide_;
  bool failed_ = false;
};

}  // namespace

std::optional<NetcdfRecords> find_netcdf_records(std::string_view bytes) {
  NetcdfRecords records;
  records.container = bytes.starts_with("CDF") && bytes.size() > 3 ? static_cast<unsigned char>(bytes[3]) : 0;
  if (records.container != 1 && records.container != 2 && records.container != 5) return std::nullopt;
  Cursor cursor(bytes.substr(frame_count_offset), records.container == 5);
  records.count = cursor.count();
  std::vector<std::int64_t> dimensions;
  cursor.list([&] {
    cursor.name();
    dimensions.push_back(cursor.count());
  });
  cursor.scale_factor_among_attributes();
  cursor.list([&] {
    NetcdfRecords::Variable variable;
    variable.name = cursor.name();
    bool in_frames = false;
    double values = 1;  // A double cannot wrap around.
    cursor.repeat([&] {
      const std::int64_t dimension = cursor.count();
      if (!cursor.require(dimension < std::ssize(dimensions))) return;
      in_frames |= dimensions[dimension] == 0;
      values *= static_cast<double>(std::max<std::int64_t>(dimensions[dimension], 1));
    });
    variable.scale_factor = cursor.scale_factor_among_attributes();
    variable.type = cursor.type();
    variable.size = cursor.count();
    const std::int64_t begin = cursor.number(records.container == 1 ? 4 : 8);
    constexpr std::int64_t largest = std::int64_t{1} << 48;  // So that no sum of sizes overflows.
    if (!cursor.require(values < largest && std::max({begin, variable.size, records.frame_size}) < largest))
      return;
    if (!in_frames) {
      // The size is computed, because the stored size cannot exceed 4 GiB.
      const auto size = static_cast<std::int64_t>(values) * Cursor::size_of(variable.type);
      records.fixed_end = std::max<std::int64_t>(records.fixed_end, begin + size);
      return;
    }
    if (records.variables.empty()) records.begin = begin;
    records.frame_size += variable.size;
    records.variables.push_back(std::move(variable));
  });
  return cursor.failed() ? std::nullopt : std::optional(records);
}

}  // namespace mdgpu::io

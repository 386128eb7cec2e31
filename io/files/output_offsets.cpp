// Records and checks the offsets of output files, and truncates the files to them.
#include "io/files/output_offsets.h"

#include <algorithm>

#include "io/common/digest.h"
#include "io/files/files.h"
#include "io/files/netcdf_records.h"

namespace mdgpu::io {
namespace {

std::uint32_t digest_up_to(const std::string& path, std::int64_t size) {
  constexpr std::int64_t length = 4096, past_frame_count = frame_count_offset + 4;
  const std::int64_t begin = std::min(size, std::max(size - length, past_frame_count));
  return Digest().add(read_part(path, begin, size - begin)).value();
}

}  // namespace

OutputOffset offset_of_file(const std::string& path) {
  if (!is_plain_file(path)) return {};
  sync_file(path);
  const std::int64_t size = size_of_file(path);
  return {size, digest_up_to(path, size)};
}

bool reaches(const std::string& path, const OutputOffset& offset) {
  if (offset.size <= 0 || is_stream(path)) return true;
  return size_of_file(path) >= offset.size && digest_up_to(path, offset.size) == offset.digest;
}

void cut_back(const std::string& path, const OutputOffset& offset) {
  if (!is_plain_file(path)) return;
  OutputFile file(path, Opening::append);
  const std::int64_t size = std::max<std::int64_t>(offset.size, 0);
  const auto records = find_netcdf_records(read_part(path, 0, std::min(size, largest_netcdf_header)));
  if (records && records->frame_size > 0)
    file.overwrite(frame_count_offset,
                   big_endian<std::uint32_t>((size - records->begin) / records->frame_size));
  file.truncate(size);
  file.close();
}

}  // namespace mdgpu::io

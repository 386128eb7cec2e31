// Reads input files, converting UTF-16 text and refusing compressed files.
#include "io/files/input_files.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "io/common/error.h"
#include "io/files/netcdf_image.h"

namespace mdgpu::io {
namespace {

// Windows PowerShell writes UTF-16, which Notepad calls Unicode. The byte-order mark gives the endianness.
std::string from_utf16(std::string_view bytes, const std::string& path) {
  const int low = bytes[0] == '\xFF' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + low]) |
                                   static_cast<unsigned char>(bytes[at + 1 - low]) << 8);
  }
  namespace conv = boost::locale::conv;
  try {
    if (bytes.size() % 2 != 0 || units.find(u'\0') != std::u16string::npos) throw conv::conversion_error();
    return conv::utf_to_utf<char>(units, conv::stop);
  } catch (const conv::conversion_error&) {
    throw Error(path, "starts like UTF-16 text, but is not; save it as UTF-8");
  }
}

void refuse_if_compressed(std::string_view bytes, const std::string& path) {
  constexpr struct {
    std::string_view signature, format, command;
  } formats[] = {{"\x1F\x8B", "gzip", "gunzip"},       {"\x1F\x9D", "compress", "gunzip"},
                 {"\xFD\x37zXZ", "xz", "unxz"},        {"\x28\xB5\x2F\xFD", "zstd", "unzstd"},
                 {"\x04\x22\x4D\x18", "lz4", "unlz4"}, {"PK\x03\x04", "zip", "unzip"},
                 {"7z\xBC\xAF", "7-Zip", "7z x"},      {"BZh", "bzip2", "bunzip2"}};
  for (const auto& [signature, format, command] : formats) {
    // A title may also start with BZh, but is not followed by the signature of a bzip2 block.
    if (bytes.starts_with(signature) && (format != "bzip2" || bytes.find("1AY&SY") == 4))
      throw Error(path, "is compressed with {}; unpack it first, with {}", format, command);
  }
}

}  // namespace

std::string read_input(const std::string& path, const SizeLimit& limit) {
  std::string bytes = read_file(path, limit);
  refuse_if_compressed(bytes, path);
  if (NetcdfImage::recognises(bytes)) return bytes;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = from_utf16(bytes, path);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\n') == std::string::npos) std::ranges::replace(bytes, '\r', '\n');
  return bytes;
}

}  // namespace mdgpu::io

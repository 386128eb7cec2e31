// Each card has a file in SIMT_STATE. A context is a lock on the byte whose offset is the process's ID, and
// in exclusive mode on byte 0 too. The kernel drops the locks of a process that dies.
#include "tests/emulator/machine.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <random>
#include <sstream>

namespace simt {
namespace {

[[noreturn]] void reject(const char* variable, const char* fault) {
  std::fprintf(stderr, "simt: %s %s\n", variable, fault);
  std::abort();
}

std::string text_setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// The number, if it is one and below the count of cards; otherwise -1.
int index_in(const std::string& text) {
  if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos) return -1;
  return std::stoi(text) < card_count() ? std::stoi(text) : -1;
}

using Group = std::vector<int>;

bool contains(const Group& group, int card) { return std::count(group.begin(), group.end(), card) > 0; }

std::vector<Group> groups_in(const char* variable) {
  std::vector<Group> groups;
  if (text_setting(variable) == "none") return groups;
  for (const std::string& members : split(text_setting(variable), ';')) {
    Group& group = groups.emplace_back();
    for (const std::string& member : split(members, ',')) group.push_back(index_in(member));
    if (contains(group, -1)) reject(variable, "must list indices below SIMT_DEVICES, as in `0,1;2,3`");
  }
  return groups;
}

bool share_group(const char* variable, int card, int other) {
  const std::vector<Group> groups = groups_in(variable);
  return card != other && std::any_of(groups.begin(), groups.end(), [&](const Group& group) {
           return contains(group, card) && contains(group, other);
         });
}

bool has_mig() { return setting("SIMT_MIG", 0) != 0; }

Group cuda_order() {
  Group by_bus(card_count());
  std::iota(by_bus.begin(), by_bus.end(), 0);
  const std::vector<Group> given = groups_in("SIMT_CUDA_ORDER");
  if (given.empty() || text_setting("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") return by_bus;
  if (!std::is_permutation(by_bus.begin(), by_bus.end(), given[0].begin(), given[0].end()))
    reject("SIMT_CUDA_ORDER", "must list each card once");
  return given[0];
}

// An entry of CUDA_VISIBLE_DEVICES is a place in CUDA's order, or the start of just one UUID.
int card_named(const std::string& entry, const Group& order) {
  if (const int place = index_in(entry); place >= 0) return order[place];
  Group matches;
  for (const int card : order) {
    if (entry.size() > 4 && describe_card(card).uuid_text.starts_with(entry)) matches.push_back(card);
  }
  return matches.size() == 1 ? matches[0] : -1;
}

// Returns -1 if there is no shared state.
int open_state(const std::string& name, int flags) {
  const std::string folder = text_setting("SIMT_STATE");
  if (folder.empty()) return -1;
  const int file = open((folder + "/" + name).c_str(), flags | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) reject("SIMT_STATE", "must name a folder that can be written");
  return file;
}

int open_card(int card) { return open_state("card-" + std::to_string(card), O_RDWR); }

struct flock bytes(off_t first, off_t end) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = end - first, .l_pid = 0};
}

bool lock_byte(int file, off_t offset) {
  struct flock lock = bytes(offset, offset + 1);
  return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

// The kernel names just one lock in a range, and not always the lowest.
void list_locked(int file, off_t first, off_t end, std::vector<int>& offsets) {
  struct flock lock = bytes(first, end);
  if (first >= end || fcntl(file, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return;
  const off_t found = std::max(first, lock.l_start);
  list_locked(file, first, found, offsets);
  offsets.push_back(found);
  list_locked(file, found + 1, end, offsets);
}

}  // namespace

std::int64_t setting(const char* name, std::int64_t fallback) {
  const std::string text = text_setting(name);
  return text.empty() ? fallback : std::stoll(text);
}

int card_count() { return setting("SIMT_DEVICES", 1); }
std::size_t device_memory_size() { return setting("SIMT_MEMORY_MIB", 8192) << 20; }
bool is_exclusive() { return setting("SIMT_EXCLUSIVE", 0) != 0; }

Card describe_card(int card) {
  Card result{has_mig() ? "Emulated GPU MIG 1g.10gb" : "Emulated GPU",
              {},
              has_mig() ? "MIG" : "GPU",
              0x1a + 4 * card,
              {}};
  std::array<char, 24> text{};
  // mdgpu locks cards by UUID, so tests that run side by side must not have the same ones.
  const std::string state = text_setting("SIMT_STATE");
  const std::string host = state.empty() ? std::filesystem::current_path().string() : state;
  std::mt19937 random(std::hash<std::string>()(host + ':' + std::to_string(card)));
  for (int index = 0; index < 16; ++index) {
    result.uuid[index] = random() >> 8;
    const bool starts_field = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
    std::snprintf(text.data(), text.size(), starts_field ? "-%02x" : "%02x", result.uuid[index]);
    result.uuid_text += text.data();
  }
  std::snprintf(text.data(), text.size(), "0000:%02X:00.0", result.pci_bus);
  result.pci_text = text.data();
  return result;
}

int socket_of(int card) {
  const std::vector<Group> sockets = groups_in("SIMT_SOCKETS");
  for (std::size_t socket = 0; socket < sockets.size(); ++socket) {
    if (contains(sockets[socket], card)) return socket;
  }
  return 0;
}

bool share_switch(int card, int other) { return share_group("SIMT_SWITCHES", card, other); }
bool share_nvlink(int card, int other) { return share_group("SIMT_NVLINKS", card, other); }
bool are_broken_peers(int card, int other) { return share_group("SIMT_BROKEN_PEERS", card, other); }

bool are_peers(int card, int other) {
  if (text_setting("SIMT_PEERS").empty()) return card != other;
  return share_group("SIMT_PEERS", card, other) || are_broken_peers(card, other);
}

std::vector<int> visible_cards() {
  Group order = cuda_order(), visible;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) visible = order;
  for (const std::string& entry : split(list != nullptr ? list : "", ',')) {
    const int card = card_named(entry, order);
    if (card < 0 || contains(visible, card)) break;
    visible.push_back(card);
  }
  if (has_mig() && visible.size() > 1) return {visible.front()};
  return visible;
}

ContextMark::ContextMark(int card) : file_(open_card(card)) {
  if (file_ < 0 && is_exclusive()) reject("SIMT_EXCLUSIVE", "needs SIMT_STATE");
  if (file_ < 0) return;
  granted_ = (!is_exclusive() || lock_byte(file_, 0)) && lock_byte(file_, getpid());
  if (!granted_) return;
  const int log = open_state("contexts.log", O_WRONLY | O_APPEND);
  dprintf(log, "%d %d\n", getpid(), card);
  close(log);
}

ContextMark::~ContextMark() {
  if (file_ >= 0) close(file_);
}

std::vector<int> contexts_on(int card) {
  std::vector<int> processes;
  if (const int file = open_card(card); file >= 0) {
    list_locked(file, 1, INT_MAX, processes);
    close(file);
  }
  return processes;
}

}  // namespace simt

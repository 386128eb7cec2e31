// Groups go from device to device. Their atoms' indices also go from host to host, so that the receiver can
// upload the atoms' bonded terms without waiting for its device.
#include "mpi/migration.h"

namespace mdgpu::mpi {

void Migration::start(const Decomposition& decomposition) {
  backend_.run(ForgetAtoms{store_.atoms(), 0});
  blocks_.upload(decomposition.blocks());
  leavers_.start(ChooseMigratingGroups{store_.atoms(),
                                       store_.groups(),
                                       {decomposition.shape(), blocks_.data()},
                                       world_.rank(),
                                       world_.size(),
                                       {}});
}

std::vector<int> Migration::finish() {
  struct Counts {
    int groups, atoms;
  };
  const int ranks = world_.size();
  const std::vector<int> lengths = leavers_.finish();
  const std::vector<std::vector<int>> lists = leavers_.read();
  std::vector<Counts> out(ranks);
  for (int rank = 0; rank < ranks; ++rank) out[rank] = {lengths[rank], lengths[ranks + rank]};
  const std::vector<Counts> in = world_.all_to_all(out);
  const auto routes = [](const std::vector<Counts>& counts, int Counts::*what) {
    return routes_of(mapped(counts, what));
  };

  std::vector<int> arrived(total_of(routes(in, &Counts::atoms)));
  const Work exchange_ids = [&] {
    Requests requests;
    for (int rank = 0, first = 0; rank < ranks; first += in[rank++].atoms) {
      world_.receive(arrived.data() + first, sizeof(int) * in[rank].atoms, rank, kArrivalTag, requests);
      world_.send(lists[ranks + rank].data(), sizeof(int) * out[rank].atoms, rank, kArrivalTag, requests);
    }
    world_.wait(requests);
  };
  const std::vector<Route> sends = routes(out, &Counts::groups), receives = routes(in, &Counts::groups);
  channel_.plan(sends, receives, sizeof(MigratingGroup), exchange_ids);

  backend_.run(PackMigratingGroups{store_.atoms(), store_.groups(), leavers_.lists(), ranks,
                                   channel_.outbox<MigratingGroup>()});
  channel_.exchange({kLists, kLists});
  store_.regroup(channel_.inbox<MigratingGroup>(), total_of(receives), total_of(sends),
                 static_cast<int>(arrived.size()) - total_of(routes(out, &Counts::atoms)));
  departures_ += total_of(sends);
  return arrived;
}

}  // namespace mdgpu::mpi

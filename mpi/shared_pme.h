// The reciprocal part of the Ewald sum on several ranks. Each rank spreads its own atoms' charges as
// integers, and sends that box of the grid to the ranks that hold its planes, which add the boxes up. Those
// ranks transform their slabs, with a transpose each way. The potential comes back in the same boxes, and
// each rank gathers its own atoms' forces. The result is that of one process, bit for bit.
//
// Peer GPUs store each piece straight into the receiver's grid; see GridInboxes.
#pragma once

#include "mpi/decomposition.h"
#include "mpi/transport.h"

namespace mdgpu::mpi {

class SharedPme {
 public:
  SharedPme(Transport& transport, AtomStore& store, const Decomposition& decomposition)
      : transport_(transport), store_(store), decomposition_(decomposition) {}

  bool has_slab() const { return model_.share.has_slabs(); }
  // The model is that of a whole system. The caller must call choose() afterwards.
  void set_model(const PmeModel& model);
  // Sets the boxes from the bounds of each rank's atoms. They hold until an atom has left those by
  // `free_move` Å, or the cell has grown by the factor `growth`.
  void choose(std::span<const std::optional<Bounds>> bounds, const Cell& cell, double free_move,
              double growth);
  void clear_charges() { forces_->clear_charges(); }

  // The parts of a step, in order. Each of the last four awaits a message that the one before has sent.
  void spread();
  void send_charges();
  void transform_planes();
  void convolve_rows(Detail detail);
  void transform_planes_back();
  void gather();

  PmePotential potential() const { return forces_->potential(); }
  void make_progress() const {
    if (awaited_.channel) awaited_.channel->make_progress();
  }
  void disconnect();

 private:
  // The pieces of a grid that are exchanged with all other ranks, in one direction.
  struct Pieces {
    explicit Pieces(Backend& backend) : count(backend, true), list(backend, kSpareItems) {}
    // Sets the pieces for each other rank, and returns the routes of their words. `origin_for` gives
    // GridPiece::origin.
    std::vector<Route> set(const MpiCommunicator& world,
                           const std::function<std::vector<GridBox>(int)>& boxes_for,
                           const std::function<int64_t(int)>& origin_for = {});
    GridPieces view() const { return {count.count(), list.data()}; }

    CountStore count;
    Buffer<GridPiece> list;
  };

  // The outward pieces go there and come back. The inward ones arrive, and are sent back.
  struct GridRelay {
    GridRelay(Transport& transport, ChannelTag tag)
        : relay(transport, tag), outward(transport.backend()), inward(transport.backend()) {}

    Relay relay;
    Pieces outward, inward;
  };

  struct Message {
    GridValues values;
    const Pieces* pieces;
    Channel* channel;  // null for no message
  };

  PmeModel model_of(int rank) const { return decomposition_.share_of(rank, model_); }
  bool is_gpu() const { return transport_.backend().is_gpu(); }
  GridInboxes plan_in_place();
  int64_t origin_in_inbox(int from, int to) const;
  void send(GridValues values, const Pieces& sent, const Pieces& received, Channel& channel);
  void transpose(const Pieces& sent, const Pieces& received, Channel& channel);
  void receive();
  // A GPU takes its laps in the kernels that send.
  void lap_on_cpu(int activity) const { transport_.lap(is_gpu() ? kNoLap : activity); }

  Transport& transport_;
  MpiCommunicator& world_ = transport_.world();
  AtomStore& store_;
  const Decomposition& decomposition_;
  bool in_place_ = transport_.joins_peers();
  PmeModel model_{};
  GridBox box_{};          // of this rank's atoms
  std::vector<int> kept_;  // the waves of each row that the transposes carry
  GridRelay charges_{transport_, kGridTag}, waves_{transport_, kTransposeTag};
  std::unique_ptr<PmeForces> forces_;
  Message awaited_{};
};

}  // namespace mdgpu::mpi

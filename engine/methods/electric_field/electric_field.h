// Applies a static electric field to a simulation; kernels.h has the equation.
#pragma once

#include "engine/dynamics/simulation.h"
#include "engine/methods/electric_field/kernels.h"

namespace mdgpu::electric_field {

class ElectricField final : public Method {
 public:
  // The parameters are those of FieldForces.
  ElectricField(Simulation& simulation, const Vec3d& field, bool is_voltage)
      : simulation_(simulation), field_(field), is_voltage_(is_voltage) {}

  // A volume move leaves the field out, since its energy depends on how far ions have drifted.
  void add_forces(const ForceRequest& request) override {
    if (!request.is_trial)
      simulation_.backend().run(
          FieldForces{simulation_.atoms(), field_, is_voltage_, request.sums_at(term_)});
  }

 private:
  Simulation& simulation_;
  Vec3d field_;
  bool is_voltage_;
  int term_ = simulation_.add_energy_terms(
      TermKind::other, {{.key = "field", .label = "ELECTRIC_FIELD", .has_own_line = true}});
};

}  // namespace mdgpu::electric_field

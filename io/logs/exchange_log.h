// Formats Amber's log of replica exchange, rem.log, in the columns that cpptraj reads.
#pragma once

#include "io/common/replica.h"

namespace mdgpu::io {

// One replica's part in one attempt. Energies are in kcal/mol, and temperatures in K.
struct ExchangeRow {
  int number = 0, partner = 0;  // These count from 1, and are equal if the replica has no partner.
  bool accepted = false;
  double temperature = 0, new_temperature = 0;  // The thermostat's target before and after.
  double ph = 0, new_ph = 0;
  int protons = 0;
  double kinetic_temperature = 0;
  double potential = 0, potential_of_partner = 0;  // Both under this replica's Hamiltonian.
  double over_left = 0, over_right = 0;            // Its free energy minus that of each neighbour.
  double success_rate = 0;                         // Of exchanges with the next rung up the ladder.
};

std::string format_exchange_header(ExchangeKind kind, std::int64_t attempts, const std::string& path);
std::string format_exchange_title(std::int64_t attempt);
std::string format_exchange_row(ExchangeKind kind, const ExchangeRow& row);

}  // namespace mdgpu::io

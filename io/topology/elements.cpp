// Gives the symbols of the elements, and guesses an atom's element from its name and mass.
#include "io/topology/elements.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "io/common/text.h"

namespace mdgpu::io {

std::string_view element_symbol(int atomic_number) {
  static const std::vector<std::string_view> symbols = split_words(
      "H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn Ga Ge As Se Br Kr Rb "
      "Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu "
      "Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U Np Pu");
  return atomic_number >= 1 && atomic_number <= std::ssize(symbols) ? symbols[atomic_number - 1] : "";
}

int guess_atomic_number(std::string_view atom_name, double mass) {
  // Hydrogen mass repartitioning and united atoms change the masses of H, C, N, O and S. So for these the
  // first letter of the name decides, within a range of masses.
  constexpr struct {
    int number;
    double lightest, heaviest;
  } named[] = {{1, 0.5, 6}, {6, 3, 16.1}, {7, 5, 18.1}, {8, 9, 18.1}, {16, 28, 34.1}};
  const auto* letter = std::ranges::find_if(atom_name, [](unsigned char c) { return std::isalpha(c) != 0; });
  for (const auto& [number, lightest, heaviest] : named) {
    const bool fits = letter != atom_name.end() && std::toupper(*letter) == element_symbol(number)[0];
    if (fits && mass >= lightest && mass <= heaviest) return number;
  }
  constexpr std::pair<int, double> weights[] = {
      {1, 1.008},  {2, 4.003},  {3, 6.94},   {4, 9.012},  {5, 10.81},  {6, 12.01},  {7, 14.01},
      {8, 16.00},  {9, 19.00},  {10, 20.18}, {11, 22.99}, {12, 24.31}, {13, 26.98}, {14, 28.09},
      {15, 30.97}, {16, 32.06}, {17, 35.45}, {18, 39.95}, {19, 39.10}, {20, 40.08}, {25, 54.94},
      {26, 55.85}, {27, 58.93}, {28, 58.69}, {29, 63.55}, {30, 65.38}, {34, 78.97}, {35, 79.90},
      {37, 85.47}, {38, 87.62}, {48, 112.4}, {53, 126.9}, {55, 132.9}, {56, 137.3}};
  const auto error = [&](const auto& each) { return std::abs(each.second - mass); };
  const auto nearest = std::ranges::min(weights, {}, error);
  return error(nearest) < 0.5 ? nearest.first : 0;
}

}  // namespace mdgpu::io

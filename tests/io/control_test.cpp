// The command line, namelists and mdin.
#include <algorithm>
#include <random>
#include <set>

#include "io/command/command_line.h"
#include "io/common/text.h"
#include "io/files/files.h"
#include "io/mdin/keywords.h"
#include "io/mdin/mdin.h"
#include "io/mdin/namelist.h"
#include "tests/io/mdin_support.h"

namespace mdgpu::io {
namespace {

CommandLine parse_flags(std::string_view line) {
  const std::vector<std::string_view> views = split_words(line);
  const std::vector<std::string> words(views.begin(), views.end());
  std::vector<const char*> pointers = {"mdgpu"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return parse_command_line(static_cast<int>(pointers.size()), pointers.data());
}

TEST_CASE("flags fill the command line, and the rest keep Amber's defaults") {
  const CommandLine plain = parse_flags("");
  CHECK((plain.files.mdin == "mdin" && plain.files.restart == "restrt" && plain.files.topology == "prmtop"));
  CHECK((!plain.overwrite && plain.graphs && plain.device == Device::automatic && !plain.threads));

  const CommandLine full = parse_flags(
      "-O -i a -o b -p c -c d -r e -x f -ref g -inf h -frc i -l log -AllowSmallBox --device 3 --threads=5 "
      "--skin 1.5 --no-graphs");
  const FileNames& files = full.files;
  CHECK(files.mdin + files.mdout + files.topology + files.coordinates + files.restart + files.trajectory +
            files.reference + files.mdinfo + files.forces ==
        "abcdefghi");
  CHECK((full.overwrite && !full.graphs && !full.help && full.threads == 5 && full.skin == 1.5));
  CHECK((full.device == Device::gpu && full.gpu_index == 3));
  CHECK(parse_flags("--device cpu").device == Device::cpu);
  CHECK((parse_flags("--help").help && parse_flags("--version").version));
}

TEST_CASE("a suffix goes on the outputs that keep their default names") {
  const CommandLine line = parse_flags("-A -r own -suffix 007 -v speeds");
  const FileNames& files = line.files;
  CHECK((files.mdout == "mdout.007" && files.energies == "mden.007" && files.mdinfo == "mdinfo.007"));
  CHECK((files.restart == "own" && files.velocities == "speeds" && files.mdin == "mdin"));
  CHECK(line.opening() == Opening::append);
  CHECK(parse_flags("-suffix .a").files.trajectory == "mdcrd.a");
  CHECK(parse_flags("--check -i a").check_mdin_only);
  CHECK((parse_flags("--check -p a").check && !parse_flags("--check -p a").check_mdin_only));
}

TEST_CASE("bad flags are refused by name") {
  for (const auto& each :
       Cases{{"-re x", "-re: is not a flag"},
             {"--max-hour=2", "--max-hour=2: is not a flag of mdgpu; did you mean --max-hours?"},
             {"--max-hours 0", "--max-hours: cannot be '0'"},
             {"--max-hours 23:30", "--max-hours: cannot be '23:30'"},
             {"--checkpoint-minutes nan", "--checkpoint-minutes: cannot be 'nan'"},
             {"--dev cpu", "--dev: is not a flag"},
             {"prod.in", "prod.in: is not a flag"},
             {"-suffix -O", "-suffix: cannot be '-O'"},
             {"-ng 2", "-ng: needs -groupfile"},
             {"-O -i", "-i: needs a value"},
             {"-i -o out", "-i: cannot be '-o'"},
             {"--device tpu", "--device: cannot be 'tpu'"},
             {"--threads 0", "--threads: cannot be '0'"},
             {"--skin wide", "--skin: cannot be 'wide'"}}) {
    CHECK(error_of([&] { parse_flags(each.first); }).substr(0, each.second.size()) == each.second);
  }
}

TEST_CASE("reals take Fortran's forms and no others") {
  for (const char* text : {"0.002", "+.002", "2e-3", "2.D-3", "0.2d-02", "2.0-003", " 2E-3 "}) {
    CHECK(parse_real(text) == 0.002);
  }
  for (const char* text : {"", ".", "+-1", "1e", "1 2", "nan", "inf", "1e999", "0x10", "1,5", "d3", "***"}) {
    CHECK_FALSE(parse_real(text).has_value());
  }
}

TEST_CASE("namelists keep arrays, repeats, gaps, strings and the text between them") {
  Diagnostics diagnostics("in");
  const NamelistFile file = parse_namelists(
      "$HOME run\n&rst iat=1 2,,3*7,, IGR1(2)=5 / &wt type='it''s /!',\n mask=\":1 &\n@CA\" "
      "&END\nDISANG=a/b\n",
      diagnostics);
  Warnings warnings;
  diagnostics.finish(warnings);
  REQUIRE(file.namelists.size() == 2);
  const std::vector<Assignment>& rst = file.namelists[0].assignments;
  CHECK(rst.at(0).values == std::vector<NamelistValue>{{"1"}, {"2"}, {}, {"7", false, 3}});
  CHECK((rst.at(1).name == "igr1" && rst.at(1).subscript == "2"));
  const std::vector<Assignment>& wt = file.namelists[1].assignments;
  CHECK(wt.at(0).values == std::vector<NamelistValue>{{"it's /!", true}});
  CHECK((wt.at(1).values.at(0).text == ":1 &@CA" && wt.at(1).line == 3));
  REQUIRE(file.loose_text.size() == 2);
  CHECK(file.loose_text[0].text == "$HOME run");
  CHECK((file.loose_text[1].text == "DISANG=a/b" && file.loose_text[1].line == 5));
}

TEST_CASE("defaults are pmemd.cuda's, and follow the keywords that they depend on") {
  const Mdin plain = parse("&cntrl /");
  CHECK((plain.ig == -1 && plain.ntb == 1 && plain.cut == 8 && plain.dt == 0.001 && plain.ntxo == 2));
  CHECK((plain.comp == 44.6 && plain.order == 4 && plain.dsum_tol == 1e-5 && plain.netfrc == 1));
  CHECK(plain.where("cut") == "in");

  const Mdin npt = parse(cntrl("ntp=1, irest=1, ntx=7,\nnstlim=5000000000"));
  CHECK((npt.ntb == 2 && npt.ntx == 5 && npt.nstlim == 5000000000 && npt.ntwr == npt.nstlim));
  CHECK(npt.where("nstlim") == "in:4");
  CHECK(parse(cntrl("nstlim=9, ntwr=0")).ntwr == 0);
}

TEST_CASE("any spelling of an mdin gives the same settings") {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::pair<std::string, std::string>> settings = {
        {"cut", pick({"9", "9.", "+9.0", "0.9D+01", "90e-1", "1*9"})},
        {"dt", pick({"0.004", ".004", "4.d-3"})},
        {"pres0", pick({"-2", "-2.00"})},
        {"nstlim", pick({"700", "+700", "0700"})},
        {"gamma_ln", "2"},
        {"ntt", "3"},
        {"watnam", pick({"'WAT'", "\"a/b !'\""})}};
    std::shuffle(settings.begin(), settings.end(), random);
    std::string text = pick({"", "\xEF\xBB\xBF"}) + pick({"", "Run at dt=2 fs / 300 K\n", "Å\n\nntt=1\n"}) +
                       pick({"&cntrl ", "\t&CNTRL\n", " $cntrl\n", "&Cntrl ! main\n"});
    for (auto [name, value] : settings) {
      for (char& c : name) c = random() % 3 == 0 ? static_cast<char>(std::toupper(c)) : c;
      text += name + pick({"=", " = ", "\t=\n"});
      text += value + pick({",", " ", "\n", " ,\n", ",,", "\xC2\xA0", "! don't: cut=1 / 2\n", ", # ntt=1\n"});
    }
    text += pick({"/", " &end", "\n$END", "/\n/", "/ ! cut=3", "&end\nNotes: try cut=12"});
    text +=
        pick({"\n&ewald order=6 /", "\n &EWALD\norder=6,\n&end\n\n", "\n&ewald order=6/\n&wt type='END'/\n"});
    if (random() % 2 == 0) text = replaced(text, "\n", "\r\n");
    INFO(text);
    const Mdin mdin = parse(as_read(text));
    CHECK((mdin.cut == 9 && mdin.dt == 0.004 && mdin.pres0 == -2 && mdin.nstlim == 700 &&
           mdin.gamma_ln == 2 && mdin.ntt == 3 && mdin.order == 6));
  }
}

TEST_CASE("a mistake that changes the physics is refused, with its line") {
  for (const auto& each :
       Cases{{cntrl("nstlm=5"), "in:3: nstlm is not a keyword; did you mean nstlim?"},
             {cntrl("tmep0=5"), "did you mean temp0?"},
             {cntrl("nfft1=40"), "in:3: nfft1 is not read in &cntrl; move it to &ewald"},
             {cntrl("") + "&ewlad order=6 /", "in:5: &ewlad is not a namelist; did you mean ewald?"},
             {cntrl("ntt=42"), "in:3: ntt = 42 is out of range; use 0, 1, 2, 3 or 11"},
             {cntrl("ntt=9"), "not built yet: an isokinetic thermostat"},
             {cntrl("ifqnt=1"), "ifqnt = 1 asks for a feature that is not built yet: QM/MM"},
             {cntrl("dt=0"), "dt = 0 is out of range"},
             {cntrl("ig=4294967297"), "ig = 4294967297 is out of range"},
             {cntrl("ntwr=1e3"), "ntwr = 1e3 is not an integer"},
             {cntrl("dt=0.002.cut=8"), "is not a number"},
             {cntrl("cut=8,5"), "cut = 8 is followed by '5'"},
             {cntrl("cut=2*8"), "is not an array"},
             {cntrl("cut='8'"), "remove the quotes"},
             {cntrl("nstlim 5"), "in:3: 'nstlim' is not a setting"},
             {cntrl("watnam='WAT"), "in:3: a string is never closed"},
             {cntrl("ntt=3, gamma_ln=1/2, temp0=400"), "in:3: '2, temp0=400' would not be read"},
             {cntrl("ntt=3, gamma_ln=1/2"), "in:3: '2' would not be read"},
             {cntrl("") + " cut=12,\n/",
              "in:5: 'cut=12,' would not be read, since the namelist ends on line 4"},
             {"&cntrl cut=9\n&ewald /", "in:1: &cntrl is never closed"},
             {cntrl("temp0=${T},"), "in:3: '${T}' is a shell's variable"},
             {cntrl("temp0=$T"), "in:3: '$T' is a shell's variable"},
             {cntrl("nstlim=5, $(cat more)"), "in:3: '$(cat more)' is a shell's variable"},
             {"&cntrl cut=9", "in:1: &cntrl is never closed"},
             {"", "in: there is no &cntrl"},
             {cntrl("irest=1"), "in:3: irest = 1 needs the velocities"},
             {cntrl("ntp=1, ntb=1"), "ntb = 1 fixes the volume"},
             {cntrl("ntb=2"), "ntp = 0 gives no barostat"},
             {cntrl("ntf=2"), "ntc = 1 does not constrain"},
             {cntrl("ntt=1, gamma_ln=2"), "set ntt = 3"},
             {cntrl("ntt=1, tautp=0"), "set tautp"},
             {cntrl("ntp=1, taup=0"), "set taup"},
             {cntrl("ntp=1, barostat=2, temp0=0"), "set temp0"},

             {cntrl("") + "&ewald nfft2=5, order=6 /", "nfft2 = 5 is less than order"}}) {
    check_holds(error_of([&] { parse(each.first); }), each.second);
  }
}

TEST_CASE("all problems come at once, in order, and none is the echo of another") {
  const std::string text = error_of([] { parse(cntrl("ntf=2,\nntb=2, ntp=4,\nfoobar=1")); });
  std::string_view rest = text;
  for (const char* start : {"in:3: ntf", "in:4: ntp", "in:5: foobar"})
    CHECK(take_line(rest).starts_with(start));
  CHECK(rest.empty());
}

TEST_CASE("a harmless oddity gets a warning") {
  CHECK(warnings_of(cntrl("ioutfm=0, ntr=0, igb=0, dielc=1, fswitch=-1, noshakemask='', taup=0")).empty());
  CHECK(parse(cntrl("cut=9, cut=10") + "&cntrl cut=11 /").cut == 10);
  for (const auto& [text, warning] :
       Cases{{cntrl("cut=9,\ncut=10"), "in:4: cut is also set on line 3"},
             {cntrl("") + "&cntrl cut=11 /", "in:5: only the first &cntrl"},
             {cntrl("restraintmask=':1', restraint_wt=5"), "restraintmask, restraint_wt, since ntr is off"},
             {cntrl("vlimit=10"), "ignored: vlimit. Velocities are never clipped"},

             {cntrl("") + "&wt type='TEMP0' /", "in:5: &wt is ignored, since nmropt is off"},
             {cntrl("nmropt=0") + "DISANG=a.rst", "'DISANG=a.rst' is ignored"},
             {cntrl("cut=,"), "cut is given no value"},
             {cntrl("# note"), "in:3: Amber does not take #"},
             {cntrl("ntt=3"), "holds no temperature"},
             {cntrl("ntp=1, barostat=2"), "no thermostat holds it"},
             {cntrl("ntx=5, tempi=300"), "tempi is ignored"}}) {
    check_holds(warnings_of(text), warning);
  }
}

TEST_CASE("the keyword table is consistent") {
  std::set<std::string_view> names;
  for (const Keyword& keyword : keywords()) {
    INFO(keyword.name);
    CHECK(names.insert(keyword.name).second);
    CHECK(keyword.name == lower_case(keyword.name));
    CHECK(keyword.range.holds(std::visit([](auto x) { return static_cast<double>(x); }, keyword.fallback)));
    if (keyword.parent.empty()) continue;
    CHECK((keyword.parent != keyword.name && names.contains(keyword.parent)));
    // Once a switch is built, its dependents can no longer be ignored.
    if (keyword.support == Support::dependent)
      CHECK(find_keyword(keyword.parent)->support == Support::off_only);
  }
}

}  // namespace
}  // namespace mdgpu::io

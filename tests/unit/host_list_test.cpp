#include "core/host_list.hpp"

#include <gtest/gtest.h>

#include "core/failure.hpp"
#include "run/host_file.hpp"
#include "run/whole_file.hpp"

namespace cm::host_list_test {
namespace {

std::string names_of(const std::vector<Host>& hosts) {
  std::string names;
  for (const Host& host : hosts) names += (names.empty() ? "" : " ") + host.name;
  return names;
}

std::string refusal_of(const std::function<void()>& read) {
  try {
    read();
  } catch (const Failure& failure) {
    EXPECT_EQ(failure.finding().cause, cause::bad_argument);
    return failure.what();
  }
  return "accepted";
}

using Case = std::pair<std::string, std::string>;

TEST(HostList, ExpandsRangesAndKeepsTheFirstSpelling) {
  const Case cases[] = {
      {"gpu[008-010,7],login", "gpu008 gpu009 gpu010 gpu7 login"},
      {"r[1-2]n[9-10]-ib", "r1n9-ib r1n10-ib r2n9-ib r2n10-ib"},
      {"10.0.0.[1-2], b\nc,", "10.0.0.1 10.0.0.2 b c"},
      {"Node1,node[1-2],NODE2", "Node1 node2"},
      {"fd00::1:4,[fd00::2]:4,FD00:0::2,fd00::[3-4]", "fd00::1:4 fd00::2 fd00::3 fd00::4"},
      {"a:4,10.0.0.1:8,n[1-2]:2", "a 10.0.0.1 n1 n2"},
      {"-n2,n[1-4],-N[4-9]", "n1 n3"},
      {"ssh:ops@n[1-2],root@10.0.0.1:4,m1*8,ssh:2", "n1 n2 10.0.0.1 m1 ssh"},
      {"n[01-07/3,10]", "n01 n04 n07 n10"},
      {"n[1-4],m1!n3!m1,n9", "n1 n2 n4 n9"},
      {"n[1-4]&n[3-6]", "n3 n4"},
      {"n[1-3] ^ n[3-4]", "n1 n2 n4"},
      {"server,client_1,a.example.", "server client_1 a.example."},
  };
  for (const auto& [list, names] : cases) EXPECT_EQ(names_of(parse_host_list(list)), names);
  EXPECT_EQ(parse_host_list("n[1-128]x[1-128]").size(), most_hosts);
}

TEST(HostList, RefusesWithTheReason) {
  std::string repeats;
  for (int count = 0; count < 1000; ++count) repeats += "n[1-16384],";
  const Case cases[] = {
      {" , ", "names no host"},
      {"node[5-", "has a [ with no ]"},
      {"node5]", "has a ] with no ["},
      {"node[]", "empty range"},
      {"node[9-1]", "runs backwards"},
      {"node[a-c]", "neither a number nor LOW-HIGH"},
      {"node[1-[2]]", "neither a number nor LOW-HIGH"},
      {"node[1-010]", "pads only its end"},
      {"node[1-99999999999999999999]", "more than 18 digits"},
      {"node[1-999999999]", "limit of 16384 hosts"},
      {"a[1-9999]b[1-9999]", "limit of 16384 hosts"},
      {"n[1-16384],one-more", "limit of 16384 hosts"},
      {repeats, "repeat the same hosts"},
      {"a\033b", R"("a\x1bb" holds a control character)"},
      {std::string(256, 'a'), "longer than 255 bytes"},
      {"a,@gpu", "ClusterShell group"},
      {"^hosts", "in pdsh names a file"},
      {"a!", "no hosts after its !"},
      {"a,-a", "names no host"},
      {"n[1-9/0]", "step of 0"},
      {"n[01:03]", "Ansible's"},
      {"gpu*", "wildcard"},
      {"n{1..4}", "braces"},
      {"10.0.0.0/24", "is a subnet"},
      {"./hosts", "given as @FILE"},
      {"NODELIST\nn[1-2]", "column header"},
      {"a slots=8", "stands where a host's name should"},
  };
  for (const Case& one : cases) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, one.second, refusal_of([&] { parse_host_list(one.first); }));
  }
}

TEST(HostList, TakesNoOtherTextForAName) {
  for (const char* text :
       {"<img>", "$(id)", "a\"b", "7", "10.0.0.256", "10.0.0.1-5", "n1..n4", "n1:", "n1:ppn=4", "---",
        "n1(x2)", "n1+n2", "aa:bb:cc:dd:ee:ff", "ssh://n1", "n1-", "b\xc3\xbcro1", "ops@"}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "is not a host name",
                        refusal_of([&] { parse_host_list(text); }));
  }
}

TEST(HostFile, ReadsTheSimpleFormsOfOtherTools) {
  const Case cases[] = {
      {"n1*8\nn2*4,n3*4\nn4*2,n5*2\n", "n1 n2 n3 n4 n5"},
      {"n1 n2 n3\nm[1-2] login1\n", "n1 n2 n3 m1 m2 login1"},
      {"n1;n2;\n\"n3\",,\n,,\n", "n1 n2 n3"},
      {"ops@n1 cpu=8 username=ops port=22\nn2:4 user=ops binding=user:0,2 ifhn=n2-ib\n", "n1 n2"},
      {"//n1\nn2 // spare\n/*\nn3\n*/ n4 /* old */ slots=2\n", "n2 n4"},
      {"^n2\nn[1-4]\n-n4\n", "n1 n3"},
      {"# include the rest\n#include these two later\nserver\nclient\n", "server client"},
      {"<b>@1! control=10.0.0.1\n", "<b>@1!"},
  };
  for (const auto& [text, names] : cases) {
    const std::vector<Host> hosts = parse_host_file(text, "hosts");
    EXPECT_EQ(names_of(hosts), names);
    for (const Host& host : hosts) EXPECT_TRUE(host.labels.empty()) << text;
  }
  const std::map<std::string, std::string> labels{{"rail", "2"}, {"raid", "raid10"}, {"url", "http://x/*;y"}};
  EXPECT_EQ(parse_host_file("n1 rail=2 raid=raid10 url=http://x/*;y", "hosts")[0].labels, labels);
}

TEST(HostFile, SaysWhatAForeignFileLooksLike) {
  const Case cases[] = {
      {"NODELIST\nn[1-3]\n", R"(line 1: "NODELIST" looks like a column header)"},
      {"n1\n#include more\n", R"(line 2: "#include more" takes more hosts)"},
      {"127.0.0.1\tlocalhost\n", "as in /etc/hosts"},
      {"n1 10.0.0.1\n", "has an address beside another word"},
      {"[gpu]\nn1\n", "group header of Ansible"},
      {"n1 ansible_host=10.0.0.1\n", "Write control="},
      {"\xef\xbb\xbfHost Name;Rack\r\nn1;A1\r\n", "header of a table"},
      {"# Hall A\nn1,A1,10.0.0.1\nn2,A1,10.0.0.2\n", "line 2: It looks like a table"},
      {"Device,Place\nn1,A1\nn2,A2\n", "looks like a table"},
      {"n1\track1\nn2\track1\n", "looks like a table"},
      {"Hosts:\nn1\n", "Start a title"},
      {"New nodes in hall 2\nn1\n", "looks like a title"},
      {"Delivered in week 2\nn1\n", "Start a title"},
      {"n1 8\n", "is not a host name"},
      {"- n1\n- n2\n", "as in YAML"},
      {"n1\n-n2\n", R"(line 2: "-n2" would leave out a host that is not listed)"},
      {"rank 0=n1 slot=1\n", "rank file"},
      {"NodeName=n[1-4] CPUs=8\n", "slurm.conf"},
      {"n1\n/* n2\nn3\n", "line 2: The comment"},
      {"n1 rail=mlx5_0,mlx5_1\n", "Write rails="},
      {"n1 rials=all\n", "Write rails="},
      {"n1 contorl=n1-mgmt\n", "Write control="},
  };
  for (const Case& one : cases) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, one.second,
                        refusal_of([&] { parse_host_file(one.first, "hosts"); }))
        << one.first;
  }
}

TEST(HostFile, ReadsFilesAsPeopleSaveThem) {
  const std::vector<Host> clean = {
      {"a", "10.1.0.1", {{Address::parse("fd00::1")}, {{}, "mlx5_1", 2}}, {{"leaf", "L 1"}}},
      {"b1", "", {Rail{}}, {}},
      {"b2", "", {Rail{}}, {}}};
  for (const char* text : {
           "a control=10.1.0.1 rails=fd00::1,mlx5_1:2 leaf=\"L 1\"\nb1 rails=all\nb2 rails=all\n",
           "\xef\xbb\xbf# Row 1\r\n\r\n a\tCONTROL=10.1.0.1 Rails=[fd00::1], mlx5_1:2 # Spare\r\n"
           "A leaf = \"L 1\"\r\nb[1-2]\xc2\xa0rails=ALL slots = 8 max_slots=9",
           "a:4\ra\ra control=10.1.0.1 rails=fd00::1,mlx5_1:2 leaf=\"L 1\"\rb1, b2, rails=all\rB1 "
           "rails=all#\r",
       }) {
    EXPECT_TRUE(parse_host_file(text, "hosts") == clean) << text;
  }
}

TEST(HostFile, RefusesWithTheLineAndTheReason) {
  const Case cases[] = {
      {"# Nothing\n", "hosts names no host."},
      {"a\r\n\r\nb[2-1]\r\n", R"(hosts, line 3: The range "2-1" in "b[2-1]" runs backwards.)"},
      {"a leaf=1\nA leaf=2", R"(hosts, line 2: "a" already has a different leaf=.)"},
      {"a rails=x\na rails=y", "already has a different rails="},
      {"a row=hall B", R"("B" is not KEY=VALUE)"},
      {"a leaf= rack=1", R"("leaf=" has no value)"},
      {"a leaf=\"x", "no closing quote"},
      {"a control=10.0.0.256", "neither an address nor a host name"},
      {"a[1-2] rails=10.0.0.1", "cannot share an address"},
      {"a rail=10.0.0.1,10.1.0.1", "Write rails="},
      {"a contol=10.0.0.1", "Write control="},
      {"a a=1 b=1 c=1 d=1 e=1 f=1 g=1 h=1 i=1 j=1 k=1 l=1 m=1 n=1 o=1 p=1 q=1", "more than 16 labels"},
      {std::string("\xff\xfen\0\n\0", 6), "hosts is UTF-16"},
  };
  for (const Case& one : cases) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, one.second,
                        refusal_of([&] { parse_host_file(one.first, "hosts"); }));
  }
}

TEST(Rails, AreAddressesOrPorts) {
  std::string text;
  for (const Rail& rail : parse_rails("mlx5_0,mlx5_0:1,rxe0:2,fd00::1:2,10.0.0.1")) text += rail.text() + ' ';
  EXPECT_EQ(text, "mlx5_0:1 rxe0:2 fd00::1:2 10.0.0.1 ");
  EXPECT_TRUE(parse_rails("all").at(0).is_all());
  for (const char* bad : {"", "x:0", "x:256", "x:", ":1", "10.0.0.256", "10.0.0.1:1", "10.0.0.1/24", "all,x",
                          "239.1.1.1", "::"}) {
    EXPECT_THROW(parse_rails(bad), Failure) << bad;
  }
}

TEST(HostFile, ComesFromAPathAfterAnAtSign) {
  const std::string path = testing::TempDir() + "hosts-" + std::to_string(getpid());
  write_whole_file(path, "old\n");
  write_whole_file(path, "a\nb\n");
  EXPECT_EQ(names_of(read_hosts('@' + path)), "a b");
  unlink(path.c_str());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "No such file", refusal_of([&] { read_hosts('@' + path); }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "limit of 16 MiB", refusal_of([] { read_hosts("@/dev/zero"); }));
}

}  // namespace
}  // namespace cm::host_list_test

// Times single requests to a text encoder through the public C++ API.
//
//   time_calls model.onnx THREADS outputs.bin < requests
//
// Each line of the input has the tokens of one request, and the first line only warms up. It prints
// the mean seconds of the other calls, and writes their first outputs end to end.
#include <anyshape/anyshape.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>

namespace {

using Feed = std::map<std::string, anyshape::Tensor>;

anyshape::Tensor row_of(const std::vector<int64_t>& values) {
  anyshape::Tensor row(anyshape::DType::i64, {1, std::ssize(values)});
  std::ranges::copy(values, row.data<int64_t>());
  return row;
}

std::vector<Feed> read_requests(std::istream& input) {
  std::vector<Feed> feeds;
  for (std::string line; std::getline(input, line);) {
    std::istringstream words(line);
    const std::vector<int64_t> tokens(std::istream_iterator<int64_t>(words), {});
    feeds.push_back({{"input_ids", row_of(tokens)},
                     {"attention_mask", row_of(std::vector<int64_t>(tokens.size(), 1))},
                     {"token_type_ids", row_of(std::vector<int64_t>(tokens.size(), 0))}});
  }
  return feeds;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: time_calls model.onnx THREADS outputs.bin < requests\n";
    return 2;
  }
  try {
    const std::vector<Feed> feeds = read_requests(std::cin);
    const anyshape::Engine engine = anyshape::compile(argv[1], {.threads = std::stoi(argv[2])});
    engine.run(feeds.at(0));

    std::vector<anyshape::Tensor> outputs;
    const auto start = std::chrono::steady_clock::now();
    for (const Feed& feed : std::span(feeds).subspan(1)) outputs.push_back(engine.run(feed)[0]);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cout << elapsed.count() / static_cast<double>(outputs.size()) << "\n";

    std::ofstream file(argv[3], std::ios::binary);
    for (const anyshape::Tensor& output : outputs)
      file.write(output.data<char>(), output.byte_count());
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}

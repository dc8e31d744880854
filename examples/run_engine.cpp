// Runs a text encoder from C++ at three lengths:  run_engine model.engine
#include <anyshape/anyshape.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_engine model.engine\n";
    return 2;
  }
  try {
    const anyshape::Engine engine = anyshape::load(argv[1]);
    for (const int64_t length : {3, 17, 60}) {
      const std::vector<int64_t> ones(length, 1);
      std::map<std::string, anyshape::Tensor> feed;
      for (const anyshape::TensorInfo& input : engine.inputs()) {
        feed[input.name] = anyshape::Tensor::borrow(anyshape::DType::i64, {1, length}, ones.data());
      }
      const anyshape::Tensor output = engine.run(feed)[0];
      std::cout << length << " tokens: " << output.element_count() << " values, the first "
                << *output.data<float>() << "\n";
    }
  } catch (const anyshape::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}

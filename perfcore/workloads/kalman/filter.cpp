// The filter on fixed-size arrays, in float32 like the frameworks.
#include <cmath>
#include <cstdint>

namespace {

template <int Rows, int Columns>
struct Matrix {
  float at[Rows][Columns];

  Matrix<Columns, Rows> transposed() const {
    Matrix<Columns, Rows> result;
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Columns; ++j) result.at[j][i] = at[i][j];
    return result;
  }

  template <int Width>
  Matrix<Rows, Width> operator*(const Matrix<Columns, Width>& other) const {
    Matrix<Rows, Width> result;
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Width; ++j) {
        float sum = at[i][0] * other.at[0][j];
        for (int k = 1; k < Columns; ++k) sum += at[i][k] * other.at[k][j];
        result.at[i][j] = sum;
      }
    return result;
  }

  Matrix operator*(float factor) const {
    Matrix result;
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Columns; ++j) result.at[i][j] = at[i][j] * factor;
    return result;
  }

  Matrix operator+(const Matrix& other) const {
    Matrix result;
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Columns; ++j) result.at[i][j] = at[i][j] + other.at[i][j];
    return result;
  }

  Matrix operator-(const Matrix& other) const { return *this + other * -1.0f; }
};

using Square = Matrix<3, 3>;

// Scaling and squaring, as in series.py.
Square exponential(const Square& F) {
  const Square X = F * (1.0f / 256);
  Square E = X * (1.0f / 5);
  for (int order = 4; order > 0; --order) E = (X + X * E) * (1.0f / order);
  for (int squaring = 0; squaring < 8; ++squaring) E = E * 2.0f + E * E;
  return Square{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}} + E;
}

}  // namespace

extern "C" float log_likelihood(const float* y, int64_t n, const float* parameters) {
  const float r = parameters[0], s = parameters[1], l = parameters[2];
  const float rate = std::sqrt(5.0f) / l, kappa = 5 * s / (3 * l * l);
  const Square A = exponential({{{0, 1, 0}, {0, 0, 1}, {-rate * rate * rate, -3 * rate * rate, -3 * rate}}});
  const Square prior{{{s, 0, -kappa}, {0, kappa, 0}, {-kappa, 0, 25 * s / (l * l * l * l)}}};

  Matrix<3, 1> m{};
  Square P = prior;
  float L = 0;
  for (int64_t t = 0; t < n; ++t) {
    m = A * m;
    P = A * (P - prior) * A.transposed() + prior;
    // A product with H = [1 0 0] picks entries.
    const float S = r + P.at[0][0];
    const float v = y[t] - m.at[0][0];
    L -= (v * v / S + std::log(2 * float(M_PI) * S)) / 2;
    const Matrix<3, 1> K = Matrix<3, 1>{{{P.at[0][0]}, {P.at[1][0]}, {P.at[2][0]}}} * (1 / S);
    m = m + K * v;
    P = P - K * S * K.transposed();
  }
  return L;
}

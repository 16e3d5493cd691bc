// exp, log and their relatives, rounding by rounding as format/elementary.hpp defines and explains
// them. OpenCL's own differ from device to device. A test holds the two files to the same bits.

#if IS_DOUBLE
#define Whole long
#define Word ulong
#define BY_TYPE(single, wide) (wide)
#define FRACTION_BITS 52
#define BIAS 1023
#else
#define Whole int
#define Word uint
// No constant may be a double, which the device may lack.
#define BY_TYPE(single, wide) (single)
#define FRACTION_BITS 23
#define BIAS 127
#endif
#define REAL(literal) BY_TYPE(literal##f, literal)
typedef TILE_WIDE(Whole) Wholes;

#define ALL_WHOLE BY_TYPE(0x1p23f, 0x1p52)
#define SHIFTER BY_TYPE(0x1.8p23f, 0x1.8p52)
#define REACH BY_TYPE(105.0f, 750.0)
#define LN2_HIGH BY_TYPE(0x1.62E4p-1f, 0x1.62E42FEFA38p-1)
#define LN2_LOW BY_TYPE(1.4286068203094172e-6f, 5.497923018708371e-14)
#define ZERO ((Floats)0)
#define ONE ((Floats)1)

/// From the highest power down.
#if IS_DOUBLE
__constant Float exp_series[] = {1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800,
                                 1.0 / 362880,     1.0 / 40320,     1.0 / 5040,     1.0 / 720,
                                 1.0 / 120,        1.0 / 24,        1.0 / 6,        1.0 / 2};
__constant Float atanh_series[] = {2.0 / 25, 2.0 / 23, 2.0 / 21, 2.0 / 19, 2.0 / 17, 2.0 / 15,
                                   2.0 / 13, 2.0 / 11, 2.0 / 9,  2.0 / 7,  2.0 / 5,  2.0 / 3};
__constant Float mills_ratio[] = {
    -1.58774688274733654e-10, 1.75304840140823198e-9,  7.66307180076004105e-9,
    -9.31356099432605914e-9,  -6.59422166247722304e-8, 4.22749937400653484e-8,
    4.33141035686258495e-7,   -3.36615368101247117e-7, -2.76926709599743025e-6,
    3.98090215786804112e-6,   1.66812137420420615e-5,  -4.97628142705858052e-5,
    -5.93757280099158637e-5,  5.44899064773129894e-4,  -7.97869398466070105e-4,
    -2.99337677050854244e-3,  2.07950667998831796e-2,  -6.91186387063101636e-2,
    0.165020366170384718,     -0.313533156671304545,   0.495305615969976413,
    -0.6653825028900567,      0.769193049750062959};
#else
__constant Float exp_series[] = {1.0f / 5040, 1.0f / 720, 1.0f / 120,
                                 1.0f / 24,   1.0f / 6,   1.0f / 2};
__constant Float atanh_series[] = {2.0f / 13, 2.0f / 11, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3};
__constant Float mills_ratio[] = {
    -0.000122983157f, 0.0001948018511f, 0.001569313645f, -0.003523574056f, -0.007527212912f,
    0.06040646975f,   -0.1865230059f,   0.3871366798f,   -0.6078966061f,   0.7552851385f};
#endif
#define TERMS(series) ((int)(sizeof(series) / sizeof(Float)))

TILE_INLINE Floats polynomial(__constant Float* coefficients, int count, Floats x) {
  const Floats square = x * x;
  Floats chains[2] = {coefficients[0], coefficients[1]};
  TILE_UNROLL
  for (int index = 2; index < count; ++index)
    chains[index % 2] = fma(chains[index % 2], square, (Floats)coefficients[index]);
  return fma(chains[count % 2], x, chains[1 - count % 2]);
}

TILE_INLINE Floats at_most(Floats x, Floats limit) { return limit < x ? limit : x; }
TILE_INLINE Floats at_least(Floats x, Floats limit) { return limit > x ? limit : x; }

TILE_INLINE Wholes difference_of_bits(Floats a, Floats b) {
  return TILE_AS(Whole, TILE_AS(Word, a) - TILE_AS(Word, b));
}

TILE_INLINE Floats power_of_two(Wholes exponent) {
  return TILE_AS(Float, (TILE_AS(Word, exponent) + BIAS) << FRACTION_BITS);
}

/// e^(x + low) = (1 + result) 2^exponent.
TILE_INLINE Floats reduce(Floats x, Floats low, Wholes* exponent) {
  const Floats shifted = fma(x, (Floats)REAL(1.4426950408889634), (Floats)SHIFTER);
  const Floats whole = shifted - SHIFTER;
  const Floats r = fma(whole, (Floats)-LN2_HIGH, x) + fma(whole, (Floats)-LN2_LOW, low);
  *exponent = difference_of_bits(shifted, SHIFTER);
  return fma(r * r, polynomial(exp_series, TERMS(exp_series), r), r);
}

TILE_INLINE Floats own_exp(Floats x, Floats low) {
  Wholes exponent;
  const Floats rest = reduce(at_most(at_least(x, -REACH), REACH), low, &exponent);
  return (rest + ONE) * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

TILE_INLINE Floats own_expm1(Floats x) {
  Wholes exponent;
  const Floats rest = reduce(at_least(x, -2 * (FRACTION_BITS + 1)), ZERO, &exponent);
  const Floats power = power_of_two(exponent);
  return fma(rest, power, power - ONE);
}

/// x = (1 + result) 2^exponent.
TILE_INLINE Floats split_off_exponent(Floats x, Floats* exponent) {
  const Floats shift = x < BY_TYPE(FLT_MIN, DBL_MIN) ? (Floats)FRACTION_BITS : ZERO;
  const Floats normal = shift != ZERO ? x * ALL_WHOLE : x;
  const Wholes whole = difference_of_bits(normal, REAL(0.7071067811865476)) >> FRACTION_BITS;
  *exponent = TILE_AS(Float, TILE_AS(Whole, (Floats)SHIFTER) + whole) - SHIFTER - shift;
  return TILE_AS(Float, TILE_AS(Word, normal) - (TILE_AS(Word, whole) << FRACTION_BITS)) - ONE;
}

TILE_INLINE Floats with_logs_of_specials(Floats x, Floats logarithm) {
  const Floats positive = x == (Floats)INFINITY ? x : logarithm;
  return x > ZERO ? positive : x == ZERO ? (Floats)-INFINITY : (Floats)NAN;
}

TILE_INLINE Floats own_log(Floats x) {
  Floats exponent;
  const Floats f = split_off_exponent(x, &exponent);
  const Floats s = f / (f + 2);
  const Floats small =
      s * fma(-(s * s), polynomial(atanh_series + 1, TERMS(atanh_series) - 1, s * s), f);
  return with_logs_of_specials(
      x, fma(exponent, (Floats)LN2_HIGH, f - fma(exponent, (Floats)-LN2_LOW, small)));
}

TILE_INLINE Floats own_log1p(Floats x) {
  const Floats sum = x + ONE;
  return own_log(sum) + (x - (sum - ONE)) / sum;
}

TILE_INLINE Floats add_exactly(Floats larger, Floats smaller, Floats* low) {
  const Floats sum = larger + smaller;
  *low = (larger - sum) + smaller;
  return sum;
}

TILE_INLINE Floats precise_log(Floats x, Floats* low) {
  Floats exponent, divisor_low, fraction_low, whole_low;
  const Floats f = split_off_exponent(x, &exponent);
  const Floats divisor = add_exactly(2, f, &divisor_low);
  const Floats s = f / divisor;
  const Floats s_low = fma(-s, divisor_low, fma(-s, divisor, f)) / divisor;
  const Floats z = s * s;
  const Floats cube = z * s;
  const Floats cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube));
  const Floats third = cube / REAL(1.5);
  const Floats third_low = (fma(third, (Floats)REAL(-1.5), cube) + cube_low) / REAL(1.5);
  const Floats rest = fma(cube * z, polynomial(atanh_series, TERMS(atanh_series) - 1, z),
                          fma(s_low + s_low, fma(z, z, z + ONE), third_low));
  const Floats fraction = add_exactly(s + s, third, &fraction_low);
  const Floats whole = add_exactly(exponent * LN2_HIGH, fraction, &whole_low);
  return add_exactly(whole, fma(exponent, (Floats)LN2_LOW, whole_low + (fraction_low + rest)), low);
}

TILE_INLINE Floats own_power(Floats x, Floats y) {
  Floats log_low;
  const Floats log_high = precise_log(x, &log_low);
  const Floats high = with_logs_of_specials(x, log_high) * y;
  const Floats low = fma(log_low, y, fma(log_high, y, -high));
  return own_exp(high, fabs(high) < REACH ? low : ZERO);
}

TILE_INLINE Floats own_tanh(Floats x) {
  const Floats less_one = own_expm1(-2 * fabs(x));
  return copysign(fabs(less_one) / (less_one + 2), x);
}

TILE_INLINE Floats times_logistic(Floats factor, Floats x) {
  const Floats small = own_exp(-fabs(x), ZERO);
  const Floats vanished = small == ZERO ? ZERO : factor * small;
  return (x < ZERO ? vanished : factor) / (small + ONE);
}

TILE_INLINE Floats own_gelu(Floats x) {
  const Floats t = at_most(fabs(x), BY_TYPE(13.25f, 37.66));
  const Floats share = t / (t + BY_TYPE(4, 5));
  const Floats halved = REAL(-0.5) * t;
  Wholes exponent;
  const Floats bell = reduce(halved * t, fma(halved, t, -(halved * t)), &exponent);
  const Floats ratio =
      share * polynomial(mills_ratio, TERMS(mills_ratio), fma(share, (Floats)2, -ONE));
  return at_least(x, ZERO) - fma(bell, ratio, ratio) * power_of_two(exponent);
}

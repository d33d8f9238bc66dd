// The hierarchical delta rule on two arms, with every trial's update vectorised over subjects.
data {
  int N;
  int T;
  array[T, N] int<lower=0, upper=1> choice;
  array[T] vector[N] reward;
}
transformed data {
  array[T] vector[N] chose_second;
  array[T] vector[N] chose_first;
  for (t in 1:T) {
    chose_second[t] = to_vector(choice[t]);
    chose_first[t] = 1 - chose_second[t];
  }
}
parameters {
  vector[2] mu;
  vector<lower=0>[2] sigma;
  matrix[N, 2] z;
}
transformed parameters {
  vector[N] alpha = Phi_approx(mu[1] + sigma[1] * z[:, 1]);
  vector[N] beta = 5 * Phi_approx(mu[2] + sigma[2] * z[:, 2]);
}
model {
  vector[N] q_first = rep_vector(0, N);
  vector[N] q_second = rep_vector(0, N);
  mu ~ std_normal();
  sigma ~ normal(0, 0.2);
  to_vector(z) ~ std_normal();
  for (t in 1:T) {
    choice[t] ~ bernoulli_logit(beta .* (q_second - q_first));
    q_first += chose_first[t] .* alpha .* (reward[t] - q_first);
    q_second += chose_second[t] .* alpha .* (reward[t] - q_second);
  }
}

# ESPHome's own pid climate, with every option at its default. Its gains start at zero.
sensor:
  - {platform: template, id: stock_reading, update_interval: never}
  - {platform: pid, name: kp, type: KP}
  - {platform: pid, name: ki, type: KI}
  - {platform: pid, name: kd, type: KD}

output:
  - {platform: template, id: stock_output, type: float, write_action: []}

climate:
  - platform: pid
    id: stock
    name: Stock
    sensor: stock_reading
    heat_output: stock_output
    default_target_temperature: 20
    control_parameters: {kp: 0}

api:
  actions:
    - action: autotune
      then:
        - climate.pid.autotune: stock
    - action: set_pid
      variables: {kp: float, ki: float, kd: float, samples: int, lowest: float}
      then:
        - lambda: |-
            id(stock).set_kp(kp);
            id(stock).set_ki(ki);
            id(stock).set_kd(kd);
            id(stock).set_derivative_samples(samples);
            id(stock).set_min_integral(lowest);

<!-- An arm with a waist, a shoulder and an elbow. At zero its upper arm and forearm hang down. -->
<mujoco>
  <option timestep="0.002" integrator="implicitfast"/>
  <default>
    <joint damping="0.08" frictionloss="0.08" armature="0.02"/>
    <geom type="capsule" size="0.03" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body pos="0 0 1">
      <joint name="waist" axis="0 0 1" armature="0.08"/>
      <geom fromto="0 0 0 0.1 0 0" mass="1.5"/>
      <body pos="0.1 0 0">
        <joint name="shoulder" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0 -0.3" mass="1.2"/>
        <body pos="0 0 -0.3">
          <joint name="elbow" axis="0 1 0"/>
          <geom fromto="0 0 0 0 0 -0.28" mass="0.6"/>
          <geom type="sphere" pos="0 0.04 -0.28" mass="0.5"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="waist"/>
    <motor joint="shoulder"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>

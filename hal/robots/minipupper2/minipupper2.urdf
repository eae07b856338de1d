<?xml version="1.0"?>
<!-- MangDang Mini Pupper 2. x forward, y left, z up. With every angle zero a leg points straight down.
     Hips and link lengths (26, 50 and 60 mm): the vendor's driver. Leg masses and inertias: the vendor's ROS
     model; the trunk is an even box that makes up the real 0.465 kg. Torque and speed: Feetech SCS0009 at 6 V.
     The foot's radius gives the ROS model's reach; the other radii are estimates.
     Limits: the ROS model's, with the thigh and the knee widened to hold the vendor's own trot, and abduction
     narrowed so that the feet cannot meet. The shank joint here is the knee; robot.toml adds its linkage. -->
<robot name="minipupper2">
  <link name="trunk">
    <inertial><mass value="0.34488"/><inertia ixx="1.84e-04" iyy="1.02e-03" izz="1.05e-03" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.181 0.060 0.053"/></geometry></collision>
  </link>

  <joint name="right_front_abduction" type="revolute">
    <parent link="trunk"/><child link="right_front_abduction_link"/>
    <origin xyz="0.059 -0.0235 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.425" upper="0.35" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_front_abduction_link">
    <inertial>
      <origin xyz="0.0201 -0.0023 0.0065"/><mass value="0.02334"/>
      <inertia ixx="2.49e-06" iyy="3.74e-06" izz="3.22e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.013 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.012" length="0.026"/></geometry></collision>
  </link>

  <joint name="right_front_thigh" type="revolute">
    <parent link="right_front_abduction_link"/><child link="right_front_thigh_link"/>
    <origin xyz="0 -0.026 0"/><axis xyz="0 1 0"/>
    <limit lower="0.3" upper="2.4" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_front_thigh_link">
    <inertial>
      <origin xyz="-0.0032 -0.001 -0.018"/><mass value="0.00414"/>
      <inertia ixx="4.62e-07" iyy="4.81e-07" izz="2.7e-08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.025"/><geometry><cylinder radius="0.0045" length="0.05"/></geometry></collision>
  </link>

  <joint name="right_front_shank" type="revolute">
    <parent link="right_front_thigh_link"/><child link="right_front_shank_link"/>
    <origin xyz="0 0 -0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.22" upper="-0.22" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_front_shank_link">
    <inertial>
      <origin xyz="0 0 -0.0377"/><mass value="0.00255"/>
      <inertia ixx="1.59e-06" iyy="1.69e-06" izz="1.22e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.03"/><geometry><cylinder radius="0.0045" length="0.06"/></geometry></collision>
    <collision><origin xyz="0 0 -0.06"/><geometry><sphere radius="0.0045"/></geometry></collision>
  </link>

  <joint name="left_front_abduction" type="revolute">
    <parent link="trunk"/><child link="left_front_abduction_link"/>
    <origin xyz="0.059 0.0235 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.35" upper="0.425" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_front_abduction_link">
    <inertial>
      <origin xyz="0.0201 0.0023 0.0065"/><mass value="0.02334"/>
      <inertia ixx="2.49e-06" iyy="3.74e-06" izz="3.22e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.013 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.012" length="0.026"/></geometry></collision>
  </link>

  <joint name="left_front_thigh" type="revolute">
    <parent link="left_front_abduction_link"/><child link="left_front_thigh_link"/>
    <origin xyz="0 0.026 0"/><axis xyz="0 1 0"/>
    <limit lower="0.3" upper="2.4" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_front_thigh_link">
    <inertial>
      <origin xyz="-0.0032 0.001 -0.018"/><mass value="0.00414"/>
      <inertia ixx="4.62e-07" iyy="4.81e-07" izz="2.7e-08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.025"/><geometry><cylinder radius="0.0045" length="0.05"/></geometry></collision>
  </link>

  <joint name="left_front_shank" type="revolute">
    <parent link="left_front_thigh_link"/><child link="left_front_shank_link"/>
    <origin xyz="0 0 -0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.22" upper="-0.22" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_front_shank_link">
    <inertial>
      <origin xyz="0 0 -0.0377"/><mass value="0.00255"/>
      <inertia ixx="1.59e-06" iyy="1.69e-06" izz="1.22e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.03"/><geometry><cylinder radius="0.0045" length="0.06"/></geometry></collision>
    <collision><origin xyz="0 0 -0.06"/><geometry><sphere radius="0.0045"/></geometry></collision>
  </link>

  <joint name="right_rear_abduction" type="revolute">
    <parent link="trunk"/><child link="right_rear_abduction_link"/>
    <origin xyz="-0.059 -0.0235 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.425" upper="0.35" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_rear_abduction_link">
    <inertial>
      <origin xyz="-0.0201 -0.0023 0.0065"/><mass value="0.02334"/>
      <inertia ixx="2.49e-06" iyy="3.74e-06" izz="3.22e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.013 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.012" length="0.026"/></geometry></collision>
  </link>

  <joint name="right_rear_thigh" type="revolute">
    <parent link="right_rear_abduction_link"/><child link="right_rear_thigh_link"/>
    <origin xyz="0 -0.026 0"/><axis xyz="0 1 0"/>
    <limit lower="0.3" upper="2.4" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_rear_thigh_link">
    <inertial>
      <origin xyz="-0.0032 -0.001 -0.018"/><mass value="0.00414"/>
      <inertia ixx="4.62e-07" iyy="4.81e-07" izz="2.7e-08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.025"/><geometry><cylinder radius="0.0045" length="0.05"/></geometry></collision>
  </link>

  <joint name="right_rear_shank" type="revolute">
    <parent link="right_rear_thigh_link"/><child link="right_rear_shank_link"/>
    <origin xyz="0 0 -0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.22" upper="-0.22" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="right_rear_shank_link">
    <inertial>
      <origin xyz="0 0 -0.0377"/><mass value="0.00255"/>
      <inertia ixx="1.59e-06" iyy="1.69e-06" izz="1.22e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.03"/><geometry><cylinder radius="0.0045" length="0.06"/></geometry></collision>
    <collision><origin xyz="0 0 -0.06"/><geometry><sphere radius="0.0045"/></geometry></collision>
  </link>

  <joint name="left_rear_abduction" type="revolute">
    <parent link="trunk"/><child link="left_rear_abduction_link"/>
    <origin xyz="-0.059 0.0235 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.35" upper="0.425" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_rear_abduction_link">
    <inertial>
      <origin xyz="-0.0201 0.0023 0.0065"/><mass value="0.02334"/>
      <inertia ixx="2.49e-06" iyy="3.74e-06" izz="3.22e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.013 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.012" length="0.026"/></geometry></collision>
  </link>

  <joint name="left_rear_thigh" type="revolute">
    <parent link="left_rear_abduction_link"/><child link="left_rear_thigh_link"/>
    <origin xyz="0 0.026 0"/><axis xyz="0 1 0"/>
    <limit lower="0.3" upper="2.4" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_rear_thigh_link">
    <inertial>
      <origin xyz="-0.0032 0.001 -0.018"/><mass value="0.00414"/>
      <inertia ixx="4.62e-07" iyy="4.81e-07" izz="2.7e-08" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.025"/><geometry><cylinder radius="0.0045" length="0.05"/></geometry></collision>
  </link>

  <joint name="left_rear_shank" type="revolute">
    <parent link="left_rear_thigh_link"/><child link="left_rear_shank_link"/>
    <origin xyz="0 0 -0.05"/><axis xyz="0 1 0"/>
    <limit lower="-2.22" upper="-0.22" effort="0.226" velocity="10.5"/>
  </joint>
  <link name="left_rear_shank_link">
    <inertial>
      <origin xyz="0 0 -0.0377"/><mass value="0.00255"/>
      <inertia ixx="1.59e-06" iyy="1.69e-06" izz="1.22e-07" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 -0.03"/><geometry><cylinder radius="0.0045" length="0.06"/></geometry></collision>
    <collision><origin xyz="0 0 -0.06"/><geometry><sphere radius="0.0045"/></geometry></collision>
  </link>
</robot>

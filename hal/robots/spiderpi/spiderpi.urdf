<?xml version="1.0"?>
<!-- Hiwonder SpiderPi. x forward, y left, z up. Positive angles are rearward, lift and fold; zero is tick 500.
     Hips, trunk, masses, joint zeros and axes: Kawawa-Beaudan (2022), Appendix A.
     Link lengths (44.6, 75 and 126.5 mm), torque and speed: the vendor. Radii are estimates.
     Femur and tibia limits: the span of the vendor's poses. Coxa limits: ours, so that legs cannot meet.
     The engines round each cylinder into a capsule. -->
<robot name="spiderpi">
  <link name="trunk">
    <inertial><mass value="1.396"/><inertia ixx="0.003" iyy="0.008" izz="0.008" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.239 0.117 0.095"/></geometry></collision>
  </link>

  <joint name="left_front_coxa" type="revolute">
    <parent link="trunk"/><child link="left_front_coxa_link"/>
    <origin xyz="0.119 0.0585 -0.025" rpy="0 0 -0.785398"/><axis xyz="0 0 1"/>
    <limit lower="-0.7" upper="0.55" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_front_coxa_link">
    <inertial>
      <origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="left_front_femur" type="revolute">
    <parent link="left_front_coxa_link"/><child link="left_front_femur_link"/>
    <origin xyz="0 0.0446 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_front_femur_link">
    <inertial>
      <origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="left_front_tibia" type="revolute">
    <parent link="left_front_femur_link"/><child link="left_front_tibia_link"/>
    <origin xyz="0 0.075 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_front_tibia_link">
    <inertial>
      <origin xyz="0 0.0447245 -0.0447245" rpy="0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0404819 -0.0404819" rpy="0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>

  <joint name="left_middle_coxa" type="revolute">
    <parent link="trunk"/><child link="left_middle_coxa_link"/>
    <origin xyz="0 0.0915 -0.025" rpy="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-0.55" upper="0.55" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_middle_coxa_link">
    <inertial>
      <origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="left_middle_femur" type="revolute">
    <parent link="left_middle_coxa_link"/><child link="left_middle_femur_link"/>
    <origin xyz="0 0.0446 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_middle_femur_link">
    <inertial>
      <origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="left_middle_tibia" type="revolute">
    <parent link="left_middle_femur_link"/><child link="left_middle_tibia_link"/>
    <origin xyz="0 0.075 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_middle_tibia_link">
    <inertial>
      <origin xyz="0 0.0447245 -0.0447245" rpy="0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0404819 -0.0404819" rpy="0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>

  <joint name="left_rear_coxa" type="revolute">
    <parent link="trunk"/><child link="left_rear_coxa_link"/>
    <origin xyz="-0.119 0.0585 -0.025" rpy="0 0 0.785398"/><axis xyz="0 0 1"/>
    <limit lower="-0.55" upper="0.7" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_rear_coxa_link">
    <inertial>
      <origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="left_rear_femur" type="revolute">
    <parent link="left_rear_coxa_link"/><child link="left_rear_femur_link"/>
    <origin xyz="0 0.0446 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_rear_femur_link">
    <inertial>
      <origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="left_rear_tibia" type="revolute">
    <parent link="left_rear_femur_link"/><child link="left_rear_tibia_link"/>
    <origin xyz="0 0.075 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="left_rear_tibia_link">
    <inertial>
      <origin xyz="0 0.0447245 -0.0447245" rpy="0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0.0404819 -0.0404819" rpy="0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>

  <joint name="right_front_coxa" type="revolute">
    <parent link="trunk"/><child link="right_front_coxa_link"/>
    <origin xyz="0.119 -0.0585 -0.025" rpy="0 0 0.785398"/><axis xyz="0 0 -1"/>
    <limit lower="-0.7" upper="0.55" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_front_coxa_link">
    <inertial>
      <origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="right_front_femur" type="revolute">
    <parent link="right_front_coxa_link"/><child link="right_front_femur_link"/>
    <origin xyz="0 -0.0446 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_front_femur_link">
    <inertial>
      <origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="right_front_tibia" type="revolute">
    <parent link="right_front_femur_link"/><child link="right_front_tibia_link"/>
    <origin xyz="0 -0.075 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_front_tibia_link">
    <inertial>
      <origin xyz="0 -0.0447245 -0.0447245" rpy="-0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0404819 -0.0404819" rpy="-0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 -0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>

  <joint name="right_middle_coxa" type="revolute">
    <parent link="trunk"/><child link="right_middle_coxa_link"/>
    <origin xyz="0 -0.0915 -0.025" rpy="0 0 0"/><axis xyz="0 0 -1"/>
    <limit lower="-0.55" upper="0.55" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_middle_coxa_link">
    <inertial>
      <origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="right_middle_femur" type="revolute">
    <parent link="right_middle_coxa_link"/><child link="right_middle_femur_link"/>
    <origin xyz="0 -0.0446 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_middle_femur_link">
    <inertial>
      <origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="right_middle_tibia" type="revolute">
    <parent link="right_middle_femur_link"/><child link="right_middle_tibia_link"/>
    <origin xyz="0 -0.075 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_middle_tibia_link">
    <inertial>
      <origin xyz="0 -0.0447245 -0.0447245" rpy="-0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0404819 -0.0404819" rpy="-0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 -0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>

  <joint name="right_rear_coxa" type="revolute">
    <parent link="trunk"/><child link="right_rear_coxa_link"/>
    <origin xyz="-0.119 -0.0585 -0.025" rpy="0 0 -0.785398"/><axis xyz="0 0 -1"/>
    <limit lower="-0.55" upper="0.7" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_rear_coxa_link">
    <inertial>
      <origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><mass value="0.01"/>
      <inertia ixx="1.991e-06" iyy="4.178e-06" izz="2.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0223 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.0446"/></geometry></collision>
  </link>

  <joint name="right_rear_femur" type="revolute">
    <parent link="right_rear_coxa_link"/><child link="right_rear_femur_link"/>
    <origin xyz="0 -0.0446 0" rpy="0 0 0"/><axis xyz="-1 0 0"/>
    <limit lower="-0.7875" upper="1.818" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_rear_femur_link">
    <inertial>
      <origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><mass value="0.124"/>
      <inertia ixx="6.226e-05" iyy="7.813e-05" izz="2.414e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.015" length="0.075"/></geometry></collision>
  </link>

  <joint name="right_rear_tibia" type="revolute">
    <parent link="right_rear_femur_link"/><child link="right_rear_tibia_link"/>
    <origin xyz="0 -0.075 0" rpy="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-1.0975" upper="1.4871" effort="1.961" velocity="5.236"/>
  </joint>
  <link name="right_rear_tibia_link">
    <inertial>
      <origin xyz="0 -0.0447245 -0.0447245" rpy="-0.785398 0 0"/><mass value="0.01"/>
      <inertia ixx="1.467e-05" iyy="1.586e-05" izz="3.854e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 -0.0404819 -0.0404819" rpy="-0.785398 0 0"/><geometry><cylinder radius="0.012" length="0.1145"/></geometry></collision>
    <collision><origin xyz="0 -0.0809637 -0.0809637"/><geometry><sphere radius="0.012"/></geometry></collision>
  </link>
</robot>
